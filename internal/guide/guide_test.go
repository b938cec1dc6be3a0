package guide

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/scope"
)

// tree makes files. A text that starts with "-> " makes a link, in which $ROOT is the workspace.
func tree(t testing.TB, files map[string]string) string {
	t.Helper()
	above, err := filepath.EvalSymlinks(t.TempDir())
	root := filepath.Join(above, "project")
	for name, text := range files {
		file := filepath.Join(root, name)
		if err == nil {
			err = os.MkdirAll(filepath.Dir(file), 0o700)
		}
		if target, link := strings.CutPrefix(text, "-> "); link && err == nil {
			err = os.Symlink(strings.ReplaceAll(target, "$ROOT", root), file)
		} else if err == nil {
			err = os.WriteFile(file, []byte(text), 0o600)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

// load compiles an agent in a workspace, as the command line does.
func load(t testing.TB, root string) (*manifest.Agent, *scope.Scope) {
	t.Helper()
	bundle := manifest.Bundle{Text: "name: a\nscope: {allowed_paths: [src/**, docs/**], deny_paths: [.env, infra/**]}"}
	agent, err := manifest.Compile(bundle)
	if err == nil {
		bundle.Guides, bundle.Skills, err = Load(t.Context(), root, scope.New(agent.Workspace.Scope, nil, nil))
	}
	if err == nil {
		agent, err = manifest.Compile(bundle)
	}
	if err != nil {
		t.Fatal(err)
	}
	return agent, scope.New(agent.Workspace.Scope, nil, nil)
}

func told(t *testing.T, agent *manifest.Agent, want ...string) {
	t.Helper()
	var got []string
	for _, g := range agent.Guides {
		if !g.Empty() {
			got = append(got, g.Path+"="+g.Text+g.Same)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got the guides %.200q, want %.200q", got, want)
	}
}

func TestGuidesComeShallowestFirstAndNeverFromIgnoredOrDeniedFolders(t *testing.T) {
	agent, _ := load(t, tree(t, map[string]string{
		".gitignore": "CLAUDE.md\r\n# src\r\nbuild/\r\n/out\r\ngen/**\r\n!gen/kept\r\n.claude\r\n", "src/.gitignore": "/cache\n",
		".cursorrules": "c", "CLAUDE.md": "b", "agents.md": "a", ".claude/CLAUDE.md": "d", "src/AGENTS.md": "e", "gen/kept/AGENTS.md": "f", "src/out/Agents.md": "g",
		"docs/agents.md": "a page", "docs/AGENTS.md": " \n", "infra/AGENTS.md": "denied", "node_modules/x/AGENTS.md": "theirs", ".git/AGENTS.md": "git's",
		"src/build/AGENTS.md": "1", "out/AGENTS.md": "2", "gen/x/AGENTS.md": "3", "src/cache/AGENTS.md": "4",
	}))
	told(t, agent, "agents.md=a", "CLAUDE.md=b", ".cursorrules=c", ".claude/CLAUDE.md=d", "src/AGENTS.md=e", "gen/kept/AGENTS.md=f", "src/out/Agents.md=g")
}

func TestTheVersionFollowsContentAndNotTheEditor(t *testing.T) {
	version := func(name, text string) string {
		agent, _ := load(t, tree(t, map[string]string{name: text}))
		return agent.Version
	}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("规则\r\ntwo\r\n")
	if plain := version("AGENTS.md", "规则\ntwo\n"); err != nil || version("AGENTS.md", wide) != plain || version("AGENTS.md", "\ufeff规则\r\ntwo") != plain {
		t.Errorf("the encoding changes the version (%v)", err)
	}
	for name, text := range map[string]string{"AGENTS.md": "caf\xe9", "CLAUDE.md": strings.Repeat("x", Budget), "skills/a/SKILL.md": "---\ndescription: A.\n---\n"} {
		if version(name, text+"one") == version(name, text+"two") {
			t.Errorf("the content of %s is no part of the version", name)
		}
	}
}

func TestGuidesPastTheBudgetAreOnlyListed(t *testing.T) {
	most := strings.Repeat("x", Budget-5)
	agent, rules := load(t, tree(t, map[string]string{"AGENTS.md": most, "lib/AGENTS.md": "too long", "lib/a/AGENTS.md": "fits"}))
	told(t, agent, "AGENTS.md="+most, "lib/AGENTS.md=", "lib/a/AGENTS.md=fits")
	if rules.Read("lib/AGENTS.md") != nil || rules.Read("lib/code.go") == nil {
		t.Error("a listed guide, and nothing beside it, must be readable outside allowed_paths")
	}
}

func TestALinkNeverLeadsOutOfBoundsAndWhatItLeadsToIsUnwritable(t *testing.T) {
	root := tree(t, map[string]string{
		"AGENTS.md": "-> docs/hop.md", "docs/hop.md": "-> $ROOT/docs/rules.md", "docs/rules.md": "rules", "CLAUDE.md": "-> AGENTS.md",
		"../outside.md": "secret", ".env": "secret", ".git/config": "secret", "infra/hop": "-> ../docs/free.md", "docs/free.md": "free", "docs/up": "-> ../..",
		"a/AGENTS.md": "-> ../../outside.md", "b/AGENTS.md": "-> $ROOT/../outside.md", "c/AGENTS.md": "-> ../.env", "d/AGENTS.md": "-> ../.git/config",
		"e/AGENTS.md": "-> ../infra/hop", "f/AGENTS.md": "-> AGENTS.md", "g/AGENTS.md": "-> ../src/later.md", "h/AGENTS.md": "-> ../docs/up/outside.md",
		"i/AGENTS.md": "-> ../docs", "j/SKILL.md": "-> ../src/skill.md",
	})
	if err := syscall.Mkfifo(filepath.Join(root, ".cursorrules"), 0o600); err != nil {
		t.Fatal(err)
	}
	agent, rules := load(t, root)
	told(t, agent, "AGENTS.md=rules", "CLAUDE.md=AGENTS.md")
	for name, writable := range map[string]bool{"docs/hop.md": false, "docs/rules.md": false, "src/later.md": false, "src/skill.md": false, "docs/free.md": true} {
		if err := rules.Write(name); (err == nil) != writable {
			t.Errorf("writing %s: %v", name, err)
		}
	}
}

func TestASkillGivesItsNameAndDescriptionAndOwnsOnlyItsOwnFolder(t *testing.T) {
	deploy := "---\r\nname: deploy\r\ndescription: >\r\n  Ship it,\r\n  safely.\r\n---\r\nThe body."
	agent, rules := load(t, tree(t, map[string]string{
		".gitignore": ".claude/\n", ".claude/skills/deploy/SKILL.md": deploy, "docs/skills/deploy/SKILL.md": deploy,
		"SKILL.md": "---\nname: top\ndescription: All.\n---", "src/pkg/SKILL.md": "---\ndescription: Use when: always\n---\n",
		"tools/lint/SKILL.md": "---\nname: lint\ndescription: Lint.\n---", "docs/plain/SKILL.md": "# No front matter",
	}))
	var got []string
	for _, s := range agent.Skills {
		if s.Name != "" {
			got = append(got, s.Name+": "+s.Description)
		}
	}
	if want := []string{"top: All.", "pkg: Use when: always", "lint: Lint.", "deploy: Ship it, safely."}; !slices.Equal(got, want) {
		t.Errorf("got the skills %q, want %q", got, want)
	}
	for name, want := range map[string][2]bool{
		".claude/skills/deploy/run.sh": {true, false}, "docs/skills/deploy/run.sh": {true, false}, "tools/lint/run.sh": {true, false},
		"src/pkg/code.go": {true, true}, "docs/plain/page.md": {true, true}, "SKILL.md": {true, false}, "README.md": {false, false},
	} {
		if got := [2]bool{rules.Read(name) == nil, rules.Write(name) == nil}; got != want {
			t.Errorf("%s may be read and written: got %v, want %v", name, got, want)
		}
	}
}

func TestTooManyGuidesAreRefused(t *testing.T) {
	files := map[string]string{}
	for i := range MaxFiles + 1 {
		files[fmt.Sprintf("%d/%s", i/3, guideFiles[i%3])] = ""
	}
	if _, _, err := Load(t.Context(), tree(t, files), scope.New(scope.Rules{}, nil, nil)); err == nil || !strings.Contains(err.Error(), "more than 2000") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkLoadAmong50000Files(b *testing.B) {
	files := map[string]string{".gitignore": strings.Repeat("*.log\nbuild/\n/dist\n", 30)}
	for i := range 50_000 {
		files[fmt.Sprintf("src/%d/%d/%d.go", i/1000, i/10, i)], files[fmt.Sprintf("src/%d/AGENTS.md", i/1000)] = "", fmt.Sprint(i)
	}
	for root := tree(b, files); b.Loop(); {
		load(b, root)
	}
}
