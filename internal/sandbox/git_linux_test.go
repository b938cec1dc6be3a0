package sandbox_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/sandbox"
)

// guarded is a workspace under the smallest manifest's rule.
func guarded(t testing.TB, root string) *project {
	p := projectAt(t, root)
	p.Hidden, p.DeniesKey = []string{".env", "infra"}, "smallest"
	p.Denies = func(path string) bool { return filepath.Base(path) == ".env" || strings.HasPrefix(path+"/", "infra/") }
	return p
}

// repository commits some files, and then runs a line there.
func repository(t testing.TB, f files, line string) string {
	dir := f.write(t, filepath.Join(t.TempDir(), `re:po, "1"`))
	outside(t, dir, "git init -qb main; git config gc.auto 0; git add .; git commit -qm first; "+line)
	return dir
}

// keepsSecrets looks through every object and file of the view.
func (p *project) keepsSecrets() {
	p.t.Helper()
	p.prints(`set -e; cd "$(git rev-parse --git-dir)"; git --no-replace-objects cat-file --batch-all-objects --batch > /tmp/objects
		test -s /tmp/objects; grep -rla `+secret+` . /tmp/objects || true`, "")
}

func TestGitSaysInsideWhatItSaysOutside(t *testing.T) {
	const questions = "git status --short --branch; git diff HEAD; git diff --cached --stat; git diff --check; git log --format=%H%s -p; " +
		"git ls-files; git describe --tags --always; git diff main --stat; git rev-parse --is-shallow-repository; git blame -s a | head -1"
	const work = "echo '2 ' >> a; echo new > staged; git add staged; echo new > untracked; echo new > ignored"
	for name, line := range map[string]string{
		"plain":           "echo ignored >> .git/info/exclude",
		"tags":            "git tag -am one v1; git commit -qm second --allow-empty; git gc -q",
		"detached":        "git checkout -q --detach",
		"merged":          "git checkout -qb side; echo 3 > d/b; git commit -qam side; git checkout -q main; git commit -qm m --allow-empty; git merge -q side",
		"a conflict":      "git checkout -qb side; echo 3 > d/b; git commit -qam side; git checkout -q main; echo 4 > d/b; git commit -qam m; ! git merge -q side",
		"a split index":   "git config core.splitIndex true; git update-index --split-index --untracked-cache",
		"a sparse index":  "git sparse-checkout set --sparse-index other",
		"line ends":       `git config core.autocrlf true; printf '2\r\n' > d/b`,
		"a shallow clone": "git commit -qm second --allow-empty; git rev-parse HEAD > .git/shallow",
		"sha256":          "rm -rf .git; git init -qb main --object-format=sha256; git add .; git commit -qm first",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := repository(t, files{"a": "1\n", "d/b": "2\n", "é\n\xff": ""}, line+"\n"+work)
			before := fingerprint(t, dir)
			got := guarded(t, dir).passes(questions)
			if fingerprint(t, dir) != before {
				t.Error("the repository changed")
			}
			if want := outside(t, dir, "set +e; "+questions); got != strings.ToValidUTF8(want, "?") {
				t.Errorf("inside:\n%s\noutside:\n%s", got, want)
			}
		})
	}
}

func TestDeniedFilesAreNeitherReadableThroughGitNorChanges(t *testing.T) {
	dir := repository(t, files{"a": "1\n", "infra/x": secret + "1", "infra/gone": secret + "2", "infra/unstaged": "u", "moved": secret + "3"}, `
		git rm -q infra/gone; git mv moved .env; git commit -qm second
		echo `+secret+`4 > a; git stash -q; echo `+secret+`5 | git hash-object -w --stdin
		echo `+secret+`6 > infra/x; echo `+secret+`7 > infra/new; git add infra; git rm -q --cached infra/unstaged
		git remote add origin https://user:`+secret+`@git.example/repo; git config http.extraHeader `+secret+`; git gc -q`)
	p := guarded(t, dir)
	p.keepsSecrets()
	p.prints("git status --short; git diff HEAD; git diff --check; git show HEAD:infra/x; git log -p > /dev/null", "(withheld from commands)")
	p.prints("echo 2 > a; git diff HEAD --name-status", "M\ta")
	p.fails("git commit -m more --allow-empty", "Read-only")
	p.fails("mv .git other", "busy")
}

func TestTheViewFollowsTheRepositoryAndTheRule(t *testing.T) {
	for _, key := range []string{"", "a key"} {
		dir := repository(t, files{"a": "1\n", "later": secret}, "git rm -q later; git commit -qm second")
		p := guarded(t, dir)
		p.DeniesKey = key
		p.prints("git show HEAD~:later", secret)
		outside(t, dir, "echo 2 > a; git commit -qam third; git tag v3; echo 3 > a; git add a")
		p.prints("git describe --tags; git show HEAD:a :a HEAD~:a", "v3\n2\n3\n1")

		made := outside(t, p.State, "ls -iR git")
		p.Hidden = append(p.Hidden, "d/.env")
		if p.passes("true"); outside(t, p.State, "ls -iR git") != made {
			t.Error("the view was made again with no cause")
		}
		p.Denies, p.DeniesKey = func(path string) bool { return path == "later" }, key+key
		p.keepsSecrets()
	}
}

func TestHistoryIsBoundedAndTheTrunkIsAlwaysThere(t *testing.T) {
	dir := repository(t, files{"a": "0\n"}, `git checkout -qb long; for i in $(seq 250); do
		printf 'commit refs/heads/long\ncommitter test <test@example.com> %d +0000\ndata 0\n' $((1700000000 + i))
		[ $i != 1 ] || echo 'from refs/heads/main'; printf 'M 644 inline a\ndata <<.\n%d\n.\n' $i
	done | git fast-import --quiet; git reset -q --hard`)
	guarded(t, dir).prints("git log -p | grep -c ^commit; git show main:a HEAD~200:a", "201\n0\n50")
}

func TestGitWorksWhereverTheWorkspaceIs(t *testing.T) {
	tree := files{".gitignore": "*.log\nnode_modules", "node_modules/lib": "shared", "other/code": secret + "1", "app/a": "1\n", "app/infra/x": secret + "2"}
	const edit = "echo 2 > a; touch b.log c; git status --short; git diff HEAD --name-only; git log --format=%s"
	t.Run("a subfolder", func(t *testing.T) {
		p := guarded(t, repository(t, tree, "echo "+secret+" > other/code; git add other")+"/app")
		p.prints(edit+"; cat ../node_modules/lib; test ! -e ../other", "M a\n?? c\napp/a\nfirst\nshared")
		p.keepsSecrets()
	})
	t.Run("a linked worktree", func(t *testing.T) {
		dir := repository(t, files{"a": "1\n", "infra/x": secret}, "git worktree add -q ../linked")
		p := guarded(t, filepath.Join(dir, "../linked"))
		p.prints(edit+"; git branch --show-current", "M a\n?? b.log\n?? c\na\nfirst\nlinked")
		p.keepsSecrets()
	})
	t.Run("a subfolder of a worktree that may be read whole", func(t *testing.T) {
		top := filepath.Join(repository(t, tree, "git worktree add -q ../linked"), "../linked")
		p := guarded(t, top+"/app")
		p.Read = []string{top}
		p.prints(edit, "M a\n?? c\napp/a\nfirst")
		p.keepsSecrets()
	})
	t.Run("no commit yet", func(t *testing.T) {
		p := guarded(t, files{"a": "1 \n", ".env": secret}.write(t, t.TempDir()))
		p.fails("git status", "not a git repository")
		outside(t, p.Root, "git init -qb trunk")
		p.prints("git status --short --branch; git diff --check", "## No commits yet on trunk\n?? a")
		outside(t, p.Root, "git add .")
		p.prints("git status --short", "A  a")
		p.keepsSecrets()
	})
	t.Run("a submodule", func(t *testing.T) {
		lib := repository(t, files{"lib": "code"}, "")
		p := guarded(t, repository(t, files{"a": "1\n"}, "git -c protocol.file.allow=always submodule -q add '"+lib+"' sub; git commit -qm second"))
		p.prints("git status --short; git diff HEAD; cat sub/lib", "code")
	})
	t.Run("a partial clone", func(t *testing.T) {
		for _, filter := range []string{"blob:none", "tree:0"} {
			dir := repository(t, files{"d/a": "1\n"}, "echo 2 > d/a; git commit -qam second; git config uploadpack.allowFilter true; "+
				`git clone -q --no-local --filter=`+filter+` . ../partial`)
			partial := filepath.Join(dir, "../partial")
			before := fingerprint(t, partial)
			guarded(t, partial).prints("git status --short; git show HEAD:d/a", "2")
			if fingerprint(t, partial) != before {
				t.Error("something was fetched")
			}
		}
	})
}

func TestMakingTheViewRunsNothingThatTheRepositoryNames(t *testing.T) {
	ran := filepath.Join(t.TempDir(), "ran")
	program := "#!/bin/sh\ntouch " + ran + "\n"
	dir := repository(t, files{"a": "1\n", ".env": secret, ".gitattributes": "* filter=f diff=f", "bin/git": program}, `
		for hook in post-index-change reference-transaction; do mkdir -p .git/hooks; cp bin/git .git/hooks/$hook; done
		for name in core.fsmonitor filter.f.clean diff.f.textconv core.pager; do git config $name "'$PWD/bin/git'"; done; touch a`)
	reintest.Must(t, os.Symlink(dir+"/bin", filepath.Dir(ran)+"/bin"))
	t.Setenv("PATH", filepath.Dir(ran)+"/bin:"+os.Getenv("PATH"))
	guarded(t, dir).prints("cat .git/HEAD", "ref: refs/heads/main")
	if _, err := os.Stat(ran); err == nil {
		t.Error("a program of the repository ran")
	}
}

func TestRunsShareOneStateWhileTheUserCommits(t *testing.T) {
	p := guarded(t, repository(t, files{"a": "1\n"}, ""))
	p.Args = sandbox.Shell("git log -p")
	var runs sync.WaitGroup
	for i := range 6 {
		runs.Go(func() {
			result, err := sandbox.Run(t.Context(), p.Spec)
			if err != nil || result.ExitCode != 0 || result.Close() != nil {
				t.Errorf("got %+v, %v", result, err)
			}
		})
		outside(t, p.Root, fmt.Sprintf("echo next %d > a; git commit -qam next", i))
	}
	runs.Wait()
}

// BenchmarkTrivialCommand is what the sandbox adds to a command, in a repository of 50,000 files.
func BenchmarkTrivialCommand(b *testing.B) {
	tree := files{".env": secret, "infra/x": secret}
	for i := range 50_000 {
		tree[fmt.Sprintf("src/%d/%d/%d.txt", i/2500, i/50, i)] = fmt.Sprintln(i)
	}
	p := guarded(b, repository(b, tree, "git gc -q"))
	p.Args = []string{"true"}
	run := func(b *testing.B) {
		result, err := sandbox.Run(b.Context(), p.Spec)
		if err != nil || result.ExitCode != 0 || result.Close() != nil {
			b.Fatalf("got %+v, %v", result, err)
		}
	}
	for _, c := range []struct{ name, before string }{
		{"first", "rm -rf '" + p.State + "'/git"}, {"index changed", "touch .git/index"}, {"warm", ""},
	} {
		b.Run(c.name, func(b *testing.B) {
			run(b)
			for b.Loop() {
				if c.before != "" {
					b.StopTimer()
					outside(b, p.Root, c.before)
					b.StartTimer()
				}
				run(b)
			}
		})
	}
}
