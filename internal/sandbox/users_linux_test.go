package sandbox_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rein-harness/rein/internal/reintest"
)

const nobody = 65534

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("skipped: only root can be another user")
	}
}

func TestEveryRuleHoldsForAnOrdinaryUserToo(t *testing.T) {
	needRoot(t)
	t.Parallel()
	home, err := os.MkdirTemp("", "nobody")
	reintest.Must(t, err)
	t.Cleanup(func() { reintest.Must(t, os.RemoveAll(home)) })
	self, err := os.Executable()
	reintest.Must(t, err)
	outside(t, home, "cp '"+self+"' sandbox.test; chown -R 65534:65534 .")
	// The runners may be installed in root's home.
	cmd := exec.Command(filepath.Join(home, "sandbox.test"), "-test.v", "-test.skip=Runner", "-test.timeout=5m")
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: TestHiddenPathsDoNotExist") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestRootCanWorkInAnotherUsersProject(t *testing.T) {
	needRoot(t)
	p := newProject(t, files{"d/a": "1"})
	outside(t, p.Root, "git init -q; git add .; git commit -qm first; chown -R 65534:65534 .")
	result := p.run("echo 2 > d/a && git status --short")
	if got := listed(t, result.Writes); got != "d/a 640 2" || result.Output != " M d/a\n" {
		t.Errorf("wrote %q\n%s", got, result.Output)
	}
	p.fails("touch .git/config", "Read-only")
}
