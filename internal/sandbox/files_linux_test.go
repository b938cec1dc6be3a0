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

const secret = "made-up-secret"

// fakeHome makes a home folder, and the user's whole environment with it.
func fakeHome(t *testing.T, f files) string {
	home := f.write(t, filepath.Join(t.TempDir(), "home"))
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		t.Setenv(name, "")
		reintest.Must(t, os.Unsetenv(name))
	}
	t.Setenv("HOME", home)
	t.Setenv("PATH", "/usr/bin:/bin")
	return home
}

func says(word string) string { return "#!/bin/sh\necho " + word + "\n" }

func TestHiddenPathsDoNotExist(t *testing.T) {
	p := newProject(t, files{
		".env": secret, "infra/x": secret, "src/key": secret, "src/also": secret, "src/a": "1", "alias": "-> src", "peek": "-> .env", "data/key": secret,
	})
	p.Hidden, p.Secret = []string{".env", "infra/", "src/key", "alias/also", "no/such/file", "src/a/below"}, []string{filepath.Join(p.Root, "data")}
	p.State = filepath.Join(p.Root, "data", "state")
	p.prints("find . | sort | xargs; readlink alias; stat -c %a src; cat src/a", ". ./alias ./peek ./src ./src/a\nsrc\n750\n1")
	for _, path := range []string{"peek", "../project/.env", "/proc/self/cwd/infra/x", "alias/key"} {
		p.fails("cat "+path, "No such file")
	}
}

func TestOfTheHomeFolderOnlyToolchainsShow(t *testing.T) {
	home := fakeHome(t, files{
		".ssh/id_ed25519": secret, ".aws/credentials": secret, ".npmrc": secret, ".config/gh/hosts.yml": secret, "notes": secret,
		".cargo/credentials.toml": secret, ".cargo/config.toml": secret, ".cargo/bin/crab": says("crab"), ".cargo/registry/lib": "crate",
		".m2/settings.xml": secret, ".m2/repository/lib": "jar",
		".config/go/env":       "GOFLAGS=-mod=mod\nGOPROXY=https://user:" + secret + "@proxy.example\n",
		"go/src/other/main.go": secret, "go/pkg/mod/lib": "module", "go/pkg/mod/cache/vcs/config": secret,
		".local/bin/local": says("local"), ".local/share/keyrings/login": secret, ".local/lib/python3.12/site-packages/lib": "wheel",
		".nvm/versions/node/v1/bin/knot": says("knot"), ".nvm/versions/node/v1/etc/npmrc": secret,
		"env/pyvenv.cfg": "", "env/bin/snake": says("snake"), "env/lib/lib": "egg", "env/pip.conf": secret, "env/app.py": secret,
		"other/bin/chore": says("chore"), "other/lib/code": secret, "cloned/.git/HEAD": secret, "cloned/code": secret,
		"current": "-> .nvm/versions/node/v1", "code/neighbour/code": secret, "code/project/tools": "-> ../neighbour",
	})
	path := "/usr/bin:/bin:."
	for dir := range strings.FieldsSeq(". .ssh .cargo/bin .local/bin current/bin env/bin other/bin cloned code code/project/tools") {
		path += ":" + filepath.Join(home, dir)
	}
	t.Setenv("PATH", path)
	t.Setenv("API_TOKEN", secret)
	p := projectAt(t, filepath.Join(home, "code", "project"))
	p.prints(`echo $(crab; "$HOME/.local/bin/local"; knot; snake; chore) $GOFLAGS`, "crab local knot snake chore -mod=mod")
	p.prints("cd; cat .cargo/registry/lib .m2/repository/lib go/pkg/mod/lib .local/lib/*/*/lib env/lib/lib", "cratejarmodulewheelegg")
	p.prints("{ env; cat /proc/*/environ; } 2>&1 | grep -ac "+secret+"; grep -rl "+secret+" ~; true", "0")

	before := fingerprint(t, home)
	p.passes("cd; echo bad > go/pkg/mod/lib; echo bad > .bashrc; touch /tmp/left")
	p.fails("touch ~/.cargo/bin/crab", "Read-only")
	p.prints("cat ~/go/pkg/mod/lib; test ! -e ~/.bashrc -a ! -e /tmp/left", "module")
	if fingerprint(t, home) != before {
		t.Error("the home folder changed")
	}
}

func TestCredentialsStayHiddenWhereTheHomeFolderShows(t *testing.T) {
	home := fakeHome(t, files{".ssh/id_ed25519": secret, ".npmrc": secret, ".config/gh/hosts.yml": secret, "notes": "text", "project/a": ""})
	inside, beside := projectAt(t, home), projectAt(t, filepath.Join(home, "project"))
	beside.Read = []string{home}
	for _, p := range []*project{inside, beside} {
		p.prints(fmt.Sprintf("touch ~/new; grep -rl %s %s; cat %[2]s/notes", secret, home), "text")
	}
}

func TestSecretsWinOverWhatMayBeRead(t *testing.T) {
	dir := files{"lib/a": "text", "lib/.git/config": secret, "lib/keys/k": secret, "lib/token": secret, "lib/project/.env": secret}.write(t, t.TempDir())
	p := projectAt(t, dir+"/lib/project")
	p.Hidden, p.Read, p.Secret = []string{".env"}, []string{dir + "/lib", dir + "/lib/keys/k"}, []string{dir + "/lib/keys", dir + "/lib/token"}
	p.State = dir + "/lib/state"
	p.prints("grep -rl "+secret+" ..; ls -A ../state; cat ../a", "text")
	p.fails("touch ../a", "Read-only")
}

func TestOfTheSystemOnlyWhatProgramsNeedShows(t *testing.T) {
	p := newProject(t, nil)
	p.prints("ls -d /etc/{shadow,gshadow,ssh,ssl/private,sudoers,npmrc,pip.conf,gitconfig,environment} /run /var/{log,lib} /usr/local/etc/* 2>/dev/null; true", "")
	p.prints("echo /dev/*", "/dev/fd /dev/full /dev/null /dev/ptmx /dev/pts /dev/random /dev/shm /dev/stderr /dev/stdin /dev/stdout /dev/tty /dev/urandom /dev/zero")
	p.prints(`awk '$2 ~ "^(/|/usr|/proc|/etc/passwd|/dev/null)$" { print substr($4, 1, 2) }' /proc/mounts | xargs`, "ro ro ro ro ro")
	p.prints("echo out > /dev/stdout; head -c1 /dev/urandom | wc -c", "out\n1")
}

func TestAKeyAmongCertificatesIsHidden(t *testing.T) {
	dir := files{"ca.pem": "public", "server.key": secret}.write(t, t.TempDir())
	outside(t, dir, "chmod 644 ca.pem")
	t.Setenv("SSL_CERT_DIR", dir)
	newProject(t, nil).prints(`cat "$SSL_CERT_DIR"/*`, "public")
}

func TestAWorkspaceBehindALinkKeepsItsPath(t *testing.T) {
	dir := files{"real/a": "text", "alias": "-> real"}.write(t, t.TempDir())
	projectAt(t, dir+"/alias").prints(`pwd; cat "$PWD/a"`, dir+"/alias\ntext")
}

func TestTheProjectsOwnProgramsComeLastOnPath(t *testing.T) {
	newProject(t, files{".venv/bin/runner": says("runner"), ".venv/bin/cat": says("fake"), "a": "real"}).prints("runner; cat a", "runner\nreal")
}

func TestABadSpecIsRefusedWithItsCause(t *testing.T) {
	for want, spoil := range map[string]func(*sandbox.Spec){
		"is empty":             func(s *sandbox.Spec) { s.Args = nil },
		"NUL":                  func(s *sandbox.Spec) { s.Args = []string{"a\x00"} },
		"environment":          func(s *sandbox.Spec) { s.Env["A=B"] = "" },
		"absolute":             func(s *sandbox.Spec) { s.Root = "." },
		"find the workspace":   func(s *sandbox.Spec) { s.Root += "/none" },
		"inside the workspace": func(s *sandbox.Spec) { s.Hidden = []string{"../x"} },
		"Rein's own data":      func(s *sandbox.Spec) { s.Secret = []string{s.Root} },
		"name the folders":     func(s *sandbox.Spec) { s.Read = []string{"/"} },
	} {
		spec := newProject(t, nil).Spec
		spec.Args = []string{"true"}
		spoil(&spec)
		if _, err := sandbox.Run(t.Context(), spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
