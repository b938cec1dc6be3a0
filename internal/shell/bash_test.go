package shell

import (
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// The lines are made of syntax and the name of one function, which only prints. They run with no PATH, in an empty folder.
func TestWhatBashRunsIsASegment(t *testing.T) {
	pieces := []string{
		"mark", "mark", "mark", " mark ", ";mark;", "\nmark\n", ": ", ": ", " ", ";", "\n", "'", "'", `"`, `"`, "`", "`", `\`, "\\\n", "\r", "#", " #", "$", "$(", ")", "$(mark)", "`mark`",
		"${x:-", "${x#", "}", "{", ",", "$'", "&&", "||", " <<E\n", " <<'E'\n", " <<-E\n", "\nE\n", "E", "\t", "x=", "eval ", "(", "\\\\", "\\`",
	}
	random := rand.New(rand.NewPCG(1, 2))
	var lines []string
	for len(lines) < 300 {
		var line strings.Builder
		for range 2 + random.IntN(11) {
			line.WriteString(pieces[random.IntN(len(pieces))])
		}
		// Only a line in which no call was found can prove the reader wrong.
		segments, err := Segments(line.String())
		if err == nil && strings.Contains(line.String(), "mark") && !slices.ContainsFunc(segments, func(s Segment) bool { return s.opaque || s.Words[0] == "mark" }) {
			lines = append(lines, line.String())
		}
	}
	lines = append(lines, ": <<E\nE\\\n\nmark\nE", ": <<E\n\\\nE\nmark\nE", ": $(: <<E\nE)\nmark\nE\n)", ": `: '`;mark;: `'`", ": \\\\\\\n#;mark", ": a\\\n#;mark", ": \"$\\\n(mark)\"", ": <<E\n$\\\n(mark)\nE",
		": <<E\n$(: '\nE\nmark\n')\nE", ": <<E\na\\\nE\n: '$(mark)'\nE", ": <<-E\n\t\\\nE\nmark\nE", ": <<$'E'\nE\nmark\n$E", ": <<E\\\nF\n$(mark)\nEF", ": <<\"\\E\"\n\\E\nmark\nE", ": <<$'\\x45'\nE\nmark\n\\x45")
	const control = "mark # is seen"
	bash := exec.CommandContext(t.Context(), "bash", "-c", `PATH=; mark() { printf '%s\0' "$line" >&3; }; exec 3>&1
		while IFS= read -rd '' line; do (eval "$line") </dev/null >/dev/null 2>&1; done; :`)
	bash.Dir, bash.Env, bash.Stdin = t.TempDir(), []string{}, strings.NewReader(strings.Join(append(lines, control, ""), "\x00"))
	out, err := bash.Output()
	ran := strings.Split(string(out), "\x00")
	if err != nil || !slices.Contains(ran, control) {
		t.Fatalf("bash gave %q: %v", out, err)
	}
	for _, line := range ran[:len(ran)-1] {
		if segments, err := Segments(line); err == nil && !slices.Contains(texts(segments), "mark") {
			t.Errorf("bash runs mark in %q, which gives %q", line, texts(segments))
		}
	}
}
