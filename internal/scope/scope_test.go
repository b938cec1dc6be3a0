package scope

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"pgregory.net/rapid"
)

// access spells what may be done with a path: r to read, w to write, l to list it as a folder.
func access(s *Scope, name string) (may string) {
	for i, err := range []error{s.Read(name), s.Write(name), s.List(name)} {
		if err == nil {
			may += "rwl"[i : i+1]
		}
	}
	return may
}

func TestEachPathHasTheAccessThatTheRulesGiveIt(t *testing.T) {
	s := New(Rules{
		Allowed:  []string{"src/**", "cmd/*.go", "docs", "pkg/*/test/", `app/\[id\]/**`, "caf\u00e9/**"},
		ReadOnly: []string{"go.mod", "src/gen/**"},
		Denied:   []string{".env", "*.pem", "src/infra/**", "[^a-z]*.key"},
		Guides:   []string{"skills/a[1]", "src/STYLE.md"},
	}, []string{"src/agent.yaml"}, []string{"src/trace.jsonl"})
	for name, want := range map[string]string{
		".": "l", "README.md": "", "src/a.go": "rwl", "src/a/b/c.go": "rwl", "srcs/a.go": "", "SRC/a.go": "",
		"cmd": "l", "cmd/a.go": "rwl", "cmd/a.go/run.sh": "", "cmd/sub": "", "cmd/sub/a.go": "",
		"docs/a/b.md": "rwl", "pkg/a": "l", "pkg/a/test/x/y.go": "rwl", "pkg/a/main.go": "",
		"app/[id]/page.tsx": "rwl", "app/i/page.tsx": "", "cafe\u0301/menu": "rwl",
		"go.mod": "rl", "src/gen/a.go": "rl", "src/GEN/a.go": "rl",
		"src/.env": "", "src/.ENV": "", "src/.env/inner": "", "src/.e\u200cnv": "", "src/.envrc": "rwl", "src/tls/Server.PEM": "",
		"src/infra": "", "src/Infra/main.tf": "", "src/Prod.key": "",
		"src/.git/config": "", "src/.GIT/config": "", "src/.gitignore": "rwl", "src/.agent/harness.yaml": "rl",
		"src/agents.md": "rl", "src/sub/CLAUDE.md": "rl", "src/style.md": "rl", "src/agent.yaml": "rl", "src/trace.jsonl": "",
		"skills": "l", "skills/a[1]/SKILL.md": "rl", "skills/a1/SKILL.md": "",
	} {
		if got := access(s, name); got != want {
			t.Errorf("%s has access %q, and should have %q", name, got, want)
		}
	}
}

func TestAnEmptyFolderMayBeMadeWhereAFileCouldFollow(t *testing.T) {
	s := New(Rules{Allowed: []string{"src/**/*.go"}, Denied: []string{"secret"}}, nil, nil)
	for name, want := range map[string]bool{"src": true, "src/new": true, "src/secret": false, "src/.git": false, "lib": false, ".": false} {
		if err := s.WriteFolder(name); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestCleanGivesAPathFromTheRootOrSaysWhyNot(t *testing.T) {
	for given, want := range map[string]string{
		"./src//a.go": "src/a.go", "src/../b": "b", "/w/repo": ".", "/w/repo/": ".", "/w/repo/a": "a", "..a": "..a", "~a": "~a",
		"": "empty", "..": "outside", "a/../../repo/a": "outside", "/w/repo2/a": "outside", "/w/repo/../x": "outside", "~/.ssh": "outside",
		"a\nb": "control", "a\x00": "control", strings.Repeat("a/", 3000): "longer",
	} {
		if got, err := Clean("/w/repo", given); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %q, %v; want %s", given, got, err, want)
		}
	}
}

func TestAPatternThatCouldOnlyMisleadIsRefused(t *testing.T) {
	for _, pattern := range []string{"", "/etc/**", "~/x", "../x", "a/../b", "!src", `src\**`, "src/[a", "{a,b"} {
		if CheckPattern(pattern) == nil {
			t.Errorf("%q passed", pattern)
		}
	}
}

func joined(parts ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 4), func(parts []string) string { return strings.Join(parts, "/") })
}

var (
	somePath     = joined("a", "b", "A", "a.go", "B.GO", ".env", "\u00df", "\u00e9", "[a]", ".git")
	somePatterns = rapid.SliceOfN(joined("a", "b", "A", "*", "**", "*.go", "?", "[^a-z]", "{a,b}", "{a/b,A}", ".env", "\u00e9", `\[a\]`), 0, 3)
)

func someScope(t *rapid.T) *Scope {
	return New(Rules{Allowed: somePatterns.Draw(t, "allowed"), ReadOnly: somePatterns.Draw(t, "read only"), Denied: somePatterns.Draw(t, "denied")}, nil, nil)
}

func TestWhatIsDeniedIsDeniedWithAllBelowItWhateverAllowsIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, name := someScope(t), somePath.Draw(t, "path")
		if slices.ContainsFunc(s.rules.Denied, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) }) {
			for _, name := range []string{name, name + "/x"} {
				if may := access(s, name); may != "" || s.WriteFolder(name) == nil {
					t.Fatalf("%s has access %q", name, may)
				}
			}
		}
	})
}

func TestAnotherSpellingOfADeniedNameIsDenied(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := somePath.Draw(t, "path")
		s := New(Rules{Allowed: []string{"**"}, Denied: literally([]string{name})}, nil, nil)
		for _, other := range []string{strings.ToUpper(name), strings.ToLower(name), strings.ReplaceAll(name, "\u00e9", "e\u0301"), "\u200d" + name} {
			if !s.Denied(other) {
				t.Fatalf("%q is not denied", other)
			}
		}
	})
}

func TestAWalkFindsWhatMayBeReadAndStopsAtWhatIsDenied(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, name := someScope(t), somePath.Draw(t, "path")
		if s.Write(name) == nil && s.Read(name) != nil {
			t.Fatal("it may be written, and not read")
		}
		stopped := s.DeniedItself(name)
		for above := path.Dir(name); above != "."; above = path.Dir(above) {
			stopped = stopped || s.DeniedItself(above)
			if s.Read(name) == nil && s.List(above) != nil || s.Write(name) == nil && s.WriteFolder(above) != nil {
				t.Fatalf("it has access %q, and %s is closed", access(s, name), above)
			}
		}
		if stopped != s.Denied(name) {
			t.Fatalf("a walk says %v of it, and Denied %v", stopped, !stopped)
		}
	})
}

func TestACleanPathNeverLeavesTheRoot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		given := joined("", ".", "..", "w", "repo", "a").Draw(t, "path")
		name, err := Clean("/w/repo", given)
		if err != nil {
			return
		}
		if !path.IsAbs(given) {
			given = "/w/repo/" + given
		}
		if path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") || path.Join("/w/repo", name) != path.Clean(given) {
			t.Fatalf("it became %q", name)
		}
	})
}
