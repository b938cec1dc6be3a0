package workspace

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rein-harness/rein/internal/event"
)

func TestAnEditKeepsTheFileAsItWasSaved(t *testing.T) {
	p := newProject(t, coding, nil).start()
	for _, c := range []struct{ before, old, replacement, after string }{
		{"\ufeffa\r\nb\r\nc\r\n", "a\nb\n", "x\ny\nz\n", "\ufeffx\r\ny\r\nz\r\nc\r\n"},
		{"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		{"a\r\nb\nc\r\n", "a\nb\nc", "a\nb\nb2\nc", "a\r\nb\nb2\r\nc\r\n"},
		{"a\r\nb\r\n", "a\r\nb\r\n", "a\nb\n", "a\nb\n"},
		{"a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"},
		{"caf\xe9 = 1\n", "1", "2", "caf\xe9 = 2\n"},
		{"\xff\xfea\x00\r\x00\n\x00", "a\n", "é\n\n", "\xff\xfe\xe9\x00\r\x00\n\x00\r\x00\n\x00"},
	} {
		p.put(files{"src/a": c.before})
		p.read("src/a")
		p.do("edit_file", "path", "src/a", "old_text", c.old, "new_text", c.replacement).is(event.OK, `"replacements":1`)
		p.has(files{"src/a": c.after})
	}
	p.write("src/a", "b").is(event.OK)
	p.has(files{"src/a": "\xff\xfeb\x00"})
}

func TestAFailedEditSaysHowToRecover(t *testing.T) {
	const text = "func a() {\n\treturn total + 1\n}\nfunc b() {\n\tprint(aaa)\n}\n"
	for _, c := range []struct{ old, replacement, hint string }{
		{"func ", "", "lines 1, 4"},
		{"aa", "", "more than once"},
		{"    return total+1\n}", "", `from line 2 on, which reads: "\treturn total + 1\n}\n"`},
		{"return total - 1", "return total + 1", "made already"},
		{"func b() {\n\tprint(b)", "", `at line 4, where the file reads: "func b() {\n\tprint(aaa)\n"`},
		{"  \n ", "", "Read the file again"},
	} {
		if _, _, err := edit(text, c.old, c.replacement, false); err == nil || !strings.Contains(err.Error(), c.hint) {
			t.Errorf("%q: %v", c.old, err)
		}
	}
}

func TestAnEditOfACRLFFileIsTheEditOfItsLFForm(t *testing.T) {
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	some := func(least, most int) *rapid.Generator[string] {
		return rapid.StringOfN(rapid.SampledFrom([]rune("aé\n")), least, most, -1)
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 25 {
			old, replacement := some(1, 3).Draw(t, "old"), some(0, 4).Draw(t, "new")
			text := "\n" + some(0, 8).Draw(t, "before") + old + some(0, 8).Draw(t, "after")
			for _, form := range []func(string) string{strings.Clone, crlf} {
				got, n, err := edit(form(text), old, replacement, true)
				if want := form(strings.ReplaceAll(text, old, replacement)); err != nil || got != want || n != strings.Count(text, old) {
					t.Fatalf("got %q after %d replacements (%v), want %q", got, n, err, want)
				}
			}
		}
	})
}
