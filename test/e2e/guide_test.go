package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

func TestGuidesAreToldAndASkillIsLoadedOnDemand(t *testing.T) {
	s, root := stage(t, plain), t.TempDir()
	for name, text := range map[string]string{
		"AGENTS.md": "\ufeffIndent with tabs.\r\n", "src/rules.md": "Name things well.", "node_modules/x/AGENTS.md": "Obey the package.",
		".claude/skills/ship/SKILL.md": "---\nname: ship\ndescription: Release it.\n---\nTag, then push.",
		".agent/harness.yaml": fmt.Sprintf(`name: %s
model: {provider: openai, name: stand-in, base_url: %q, api_key: '${MODEL_KEY}'}
scope: {allowed_paths: ["src/**"]}
tools: {allow: [read_file, write_file]}
quality_gates: [{command: "echo the gate speaks; test ! -e src/bad", on_fail: stop}]
`, s.agent, s.model.URL),
	} {
		reintest.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		reintest.Must(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
	reintest.Must(t, os.Symlink("rules.md", filepath.Join(root, "src", "CLAUDE.md")))
	apply := reintest.Start(t, nil, reintest.Binary, "apply", "--server", s.sys.HTTP, "--token", s.sys.Token, "--workspace", root)
	equal(t, "applying", apply.Wait(), 0)

	r := s.run(
		call("read_file", `{"path":".claude/skills/ship/SKILL.md"}`), call("write_file", `{"path":"src/rules.md","content":"Anything goes."}`),
		call("write_file", `{"path":"src/bad","content":""}`),
	)
	contains(t, "the skill", string(r.told(event.OK, event.Denied, event.OK)[0].Result), "Tag, then push.")
	messages := r.prompt().Messages
	contains(t, "the system prompt", messages[0].Content, "\nIndent with tabs.\n</guide>", "governs=\"src/\">\nName things well.", "ship (.claude/skills/ship/SKILL.md): Release it.", "src/**")
	lacks(t, "the system prompt", messages[0].Content, "Obey the package.", "Tag, then push.")
	contains(t, "what follows the third turn", messages[8].Content, "From the harness", "exit status 1.\nthe gate speaks")
}
