package sandbox_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/sandbox"
)

func listed(t *testing.T, writes []sandbox.Write) string {
	t.Helper()
	var list []string
	for _, w := range writes {
		switch {
		case w.Deleted:
			list = append(list, "-"+w.Path)
		case w.Mode.IsDir():
			list = append(list, fmt.Sprintf("%s/ %o", w.Path, w.Mode.Perm()))
		case w.Mode.IsRegular():
			data, err := os.ReadFile(w.Staged)
			reintest.Must(t, err)
			list = append(list, fmt.Sprintf("%s %o %s", w.Path, w.Mode, strings.TrimSpace(string(data))))
		default:
			target, err := os.Readlink(w.Staged)
			reintest.Must(t, err)
			list = append(list, w.Path+" -> "+target)
		}
	}
	return strings.Join(list, ", ")
}

func TestWritesListWhatACommandChangedAndTheWorkspaceStaysAsItWas(t *testing.T) {
	tree := files{"a": "1", "d/b": "2", "d/e/c": "3", "l": "-> d", "m/shown": "4", "m/key": "5", ".env": "6", "infra/x": "7"}
	hidden := []string{".env", "infra", "infra/x", "m/key"}
	for name, c := range map[string]struct{ line, want string }{
		"nothing":                      {"cat a", ""},
		"only touched":                 {"touch a d/e/c d; printf 1 > a; ln -sfn d l", ""},
		"made and removed":             {"mkdir n; touch n/f; rm -r n", ""},
		"the same size and time":       {"cp -p a t; printf 9 > a; touch -r t a; rm t", "a 640 9"},
		"new":                          {"mkdir -p n/o; echo 8 > n/f", "n/ 755, n/f 644 8, n/o/ 755"},
		"modes":                        {"chmod 4755 a; chmod 700 d", "a 755 1, d/ 700"},
		"locked":                       {"mkdir n; echo 8 > n/f; chmod 0 n/f n", "n/ 0, n/f 0 8"},
		"links":                        {"ln -sfn /etc l; ln -s nowhere k", "k -> nowhere, l -> /etc"},
		"a deleted folder":             {"rm -r d", "-d, -d/b, -d/e, -d/e/c"},
		"a deleted link":               {"rm l", "-l"},
		"a renamed folder":             {"mv d/e z", "-d/e, -d/e/c, z/ 750, z/c 640 3"},
		"a folder made anew":           {"rm -r d; umask 27; mkdir -p d/e; printf 2 > d/b", "-d/e/c"},
		"a file for a folder":          {"rm -r d; echo 8 > d", "d 644 8, -d/b, -d/e, -d/e/c"},
		"a folder for a file":          {"rm a; mkdir a; echo 8 > a/f", "a/ 755, a/f 644 8"},
		"a folder for a link":          {"rm l; mkdir l; cp -p d/b l", "l/ 755, l/b 640 2"},
		"pipes":                        {"mkfifo p; rm a; mkfifo a", "-a"},
		"odd names":                    {`echo 8 > $'-é ,:\n\xff'; echo 9 > .wh.a`, "-é ,:\n\xff 644 8, .wh.a 644 9"},
		"a folder that holds a secret": {"rm -r m", "-m/shown"},
		"a hidden file guessed":        {"umask 27; printf 6 > .env; mkdir infra", ".env 640 6, infra/ 750"},
	} {
		t.Run(name, func(t *testing.T) {
			line := "umask 22; " + c.line
			p := projectAt(t, tree.write(t, filepath.Join(t.TempDir(), `a,b:c\ "d"`)))
			p.Hidden, p.State = hidden, filepath.Join(p.State, "e,f:g")
			before := fingerprint(t, p.Root)
			result := p.run("set -e; " + line)
			if got := listed(t, result.Writes); got != c.want || result.ExitCode != 0 {
				t.Errorf("on an overlay: %q, want %q\n%s", got, c.want, result.Output)
			}

			staged := filepath.Join(t.TempDir(), "copy")
			writes, err := sandbox.OnReplica(p.Root, staged, hidden, func() { outside(t, staged, line) })
			reintest.Must(t, err)
			if got := listed(t, writes); got != c.want {
				t.Errorf("on a replica: %q, want %q", got, c.want)
			}
			if fingerprint(t, p.Root) != before {
				t.Error("the workspace changed")
			}
		})
	}
}

func TestWhatTheUserEditsBesideAReplicaIsNoWrite(t *testing.T) {
	root := files{"a": "1"}.write(t, t.TempDir())
	writes, err := sandbox.OnReplica(root, filepath.Join(t.TempDir(), "copy"), nil, func() { files{"a": "2", "b": "3"}.write(t, root) })
	if err != nil || len(writes) > 0 {
		t.Errorf("got %v, %v", writes, err)
	}
}

func TestCloseRemovesWhatWasStaged(t *testing.T) {
	p := newProject(t, nil)
	result := p.run(`mkdir -p n/o; chmod 0 n/o n; cd "$GOCACHE"; mkdir -p n/o; chmod 0 n/o n`)
	reintest.Must(t, result.Close())
	if left := outside(t, p.State, "ls runs"); left != "" || len(result.Writes) != 2 {
		t.Errorf("%q is left of %v", left, result.Writes)
	}
}

func TestATreeTooDeepToNameFailsTheCommand(t *testing.T) {
	result := newProject(t, nil).run("n=$(printf %0200d 0); for i in $(seq 25); do mkdir $n; cd $n; done")
	if result.Killed != sandbox.KilledDisk || result.Writes != nil {
		t.Errorf("killed for %q, with %d writes", result.Killed, len(result.Writes))
	}
}
