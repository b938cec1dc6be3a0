package sandbox_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/sandbox"
)

func init() {
	probes["run"] = func(args []string) error {
		_, err := sandbox.Run(context.Background(), sandbox.Spec{Root: args[0], State: args[1], Args: sandbox.Shell(os.Getenv("LINE"))})
		return err
	}
	probes["check"] = func([]string) error { return sandbox.Check(context.Background()) }
	probes["rights"] = func([]string) error {
		// With no filter these are invalid requests, and fail in another way.
		_, _, keys := unix.Syscall(unix.SYS_KEYCTL, 1<<20, 0, 0)
		_, _, ring := unix.Syscall(unix.SYS_IO_URING_SETUP, 0, 0, 0)
		_, family := unix.Socket(unix.AF_VSOCK, -1, 0)
		nested := exec.Command("/bin/true")
		nested.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}
		fmt.Println(unix.Unmount(".", unix.MNT_DETACH), "/", keys, "/", ring, "/", family, "/", nested.Run())
		return nil
	}
	probes["hold"] = func(args []string) error {
		if err := hold(args[0], 100<<20); err != nil {
			return err
		}
		return exec.Command("sleep", "600").Run()
	}
}

// hold takes memory in one of the ways that there are.
func hold(how string, size int) (err error) {
	var data []byte
	switch how {
	case "pages":
		data, err = unix.Mmap(-1, 0, size, unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	case "file":
		fd, _ := unix.MemfdCreate("held", 0)
		return unix.Fallocate(fd, 0, 0, int64(size))
	case "segment":
		id, _ := unix.SysvShmGet(unix.IPC_PRIVATE, size, 0o600)
		data, err = unix.SysvShmAttach(id, 0, 0)
		defer func() { _ = unix.SysvShmDetach(data) }()
	}
	for i := 0; i < len(data); i += 4096 {
		data[i] = 1
	}
	return err
}

func TestACommandEndsAsInAShell(t *testing.T) {
	p := newProject(t, files{"plain": "", "script": says("script")})
	p.Stdin = []byte("input")
	for _, c := range []struct {
		args   []string
		code   int
		output string
	}{
		{sandbox.Shell("cat; echo ' error' >&2; exit 3"), 3, "input error\n"},
		{sandbox.Shell("kill -TERM 1; kill -TERM $$"), 143, ""},
		{[]string{"echo", "$HOME", "\xff"}, 0, "$HOME ?\n"},
		{[]string{"./script"}, 0, "script\n"},
		{[]string{"no-such-program"}, 127, "no-such-program: command not found\n"},
		{[]string{"./plain"}, 126, "./plain: cannot run: exec: \"./plain\": permission denied\n"},
	} {
		p.Args = c.args
		if got := p.closing(sandbox.Run(t.Context(), p.Spec)); got.ExitCode != c.code || got.Output != c.output || got.Killed != "" {
			t.Errorf("%q: %d %q %q", c.args, got.ExitCode, got.Output, got.Killed)
		}
	}
}

func TestACommandHasNoRightsWithWhichToLeave(t *testing.T) {
	p := newProject(t, nil)
	p.prints(`grep -E '^(Cap|NoNewPrivs)' /proc/self/status | cut -f2 | uniq | xargs`, "0000000000000000 1")
	p.prints("probe rights", "operation not permitted / function not implemented / function not implemented / "+
		"address family not supported by protocol / fork/exec /bin/true: no space left on device")
	// As if whatever started Rein had left a file open.
	inherited, err := unix.Open(t.TempDir(), unix.O_RDONLY, 0)
	reintest.Must(t, err)
	defer func() { _ = unix.Close(inherited) }()
	p.prints("ls /proc/self/fd | xargs", "0 1 2 3")
	p.fails("ls /proc/1/root/", "Permission denied")
	p.prints(fmt.Sprintf("id -u; grep -l %s /proc/[0-9]*/comm; true", "sandbox.tes[t]"), fmt.Sprint(os.Geteuid()))
}

func TestLongOutputKeepsItsHeadAndTail(t *testing.T) {
	p := newProject(t, nil)
	out := p.passes("printf first; yes é | head -n 100000 | tr -d '\n'; printf 'last\n'")
	if len(out) > 16<<10 || !utf8.ValidString(out) || strings.Contains(out, "?") ||
		!strings.HasPrefix(out, "firsté") || !strings.HasSuffix(out, "élast") || !strings.Contains(out, "bytes left out") {
		t.Errorf("got %d bytes: %.40q", len(out), out)
	}
	for _, between := range []string{`\n`, " ", ","} {
		out := p.passes("yes UNCUT-VALUES | head -n 10000 | tr '\n' '" + between + "'")
		if rest := strings.ReplaceAll(out, "UNCUT-VALUES", ""); rest != strings.ToLower(rest) {
			t.Errorf("a value was cut between %q", between)
		}
	}
	p.SplitOutput = true
	if got := p.run("head -c 100000 /dev/zero; echo error >&2"); len(got.Stdout) != 100000 || got.Output != "error\n" {
		t.Errorf("got %d bytes and %q", len(got.Stdout), got.Output)
	}
}

func TestACommandThatPassesALimitIsKilled(t *testing.T) {
	const fill = "head -c 600K /dev/zero"
	for name, c := range map[string]struct{ line, want string }{
		"processes together":   {"$SELF probe hold pages & $SELF probe hold pages", sandbox.KilledMemory},
		"temporary files":      {"head -c 100M /dev/zero > /tmp/a; head -c 100M /dev/zero > ~/b; sleep 600", sandbox.KilledMemory},
		"files in memory":      {"$SELF probe hold file & $SELF probe hold file", sandbox.KilledMemory},
		"shared memory":        {"head -c 40M /dev/zero > /tmp/a; $SELF probe hold segment & $SELF probe hold segment", sandbox.KilledMemory},
		"many processes":       {"for i in $(seq 80); do sleep 600 & done; wait", sandbox.KilledProcesses},
		"endless output":       {"yes >&2", sandbox.KilledOutput},
		"a long result":        {"head -c 2000 /dev/zero", sandbox.KilledOutput},
		"large files":          {fill + " > a; " + fill + " > b; sleep 600", sandbox.KilledDisk},
		"a file with holes":    {"truncate -s 600K a b", sandbox.KilledDisk},
		"a locked folder":      {"mkdir n; truncate -s 600K n/a n/b; chmod 0 n", sandbox.KilledDisk},
		"an unlisted folder":   {"mkdir -m 300 n; while sleep 0.05; do " + fill + " > n/$RANDOM; done", sandbox.KilledDisk},
		"files that it hides":  {"exec 3> a 4> b; rm a b; " + fill + " >&3; " + fill + " >&4; sleep 600", sandbox.KilledDisk},
		"many files":           {"cd $GOCACHE; touch $(seq 200); sleep 600", sandbox.KilledDisk},
		"within every one":     {fill + " > a; sleep 0.3", ""},
		"pages that it shares": {"x=$(head -c 8M /dev/zero | tr '\\0' a); for i in $(seq 30); do (sleep 0.5; :) & done; wait", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, nil)
			p.Memory, p.SplitOutput = 190<<20, true
			p.small = sandbox.Small{Threads: 70, Output: 1 << 20, Stdout: 1000}
			if c.want != sandbox.KilledMemory && name != "pages that it shares" {
				p.small.Disk, p.small.Files = 1<<20, 100
			}
			got := p.runWithin(c.line)
			if got.Killed != c.want || (got.ExitCode == 0) != (c.want == "") || c.want == sandbox.KilledDisk && got.Writes != nil {
				t.Errorf("killed for %q with exit code %d, want %q\n%s", got.Killed, got.ExitCode, c.want, got.Output)
			}
		})
	}
}

// daemon returns a line that leaves a process behind, and tells whether that one runs.
func daemon() (line string, running func() bool) {
	name := rand.Text()
	return fmt.Sprintf(`setsid bash -c 'trap "" TERM HUP; touch /tmp/up; exec -a %s sleep 600' & until [ -e /tmp/up ]; do :; done`, name), func() bool {
		all, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		return slices.ContainsFunc(all, func(path string) bool {
			data, _ := os.ReadFile(path)
			return strings.HasPrefix(string(data), name)
		})
	}
}

func TestNoProcessOutlivesItsCommand(t *testing.T) {
	p := newProject(t, nil)
	line, running := daemon()
	if p.passes(line); running() {
		t.Error("a process outlived a command that ended")
	}

	ctx, stop := context.WithCancel(t.Context())
	p.Args = sandbox.Shell("echo 1 > a; " + line + "; wait")
	var result *sandbox.Result
	var err error
	var run sync.WaitGroup
	run.Go(func() { result, err = sandbox.Run(ctx, p.Spec) })
	reintest.Eventually(t, "the daemon runs", running)
	stop()
	run.Wait()
	if p.closing(result, err); running() || result.Killed != sandbox.KilledStopped || len(result.Writes) != 1 {
		t.Errorf("running: %v, killed for %q, with %v", running(), result.Killed, result.Writes)
	}
}

func TestACommandIsKilledAtItsDeadline(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	ctx, stop := context.WithTimeout(t.Context(), 3*time.Second)
	defer stop()
	p.Args = []string{"sleep", "600"}
	if result := p.closing(sandbox.Run(ctx, p.Spec)); result.Killed != sandbox.KilledTime || result.ExitCode != 137 {
		t.Errorf("killed for %q with exit code %d", result.Killed, result.ExitCode)
	}
}

func TestAKilledReinLeavesNoProcessAndItsScratchGoesNextTime(t *testing.T) {
	p := newProject(t, nil)
	line, running := daemon()
	rein := reintest.Start(t, []string{"LINE=" + line + "; wait"}, p.Env["SELF"], "probe", "run", p.Root, p.State)
	reintest.Eventually(t, "the daemon runs", running)
	reintest.Must(t, p.run("true").Close())
	if left := outside(t, p.State, "ls runs | wc -l"); left != "1" {
		t.Errorf("%s folders while the other runs, want its one", left)
	}
	rein.Kill()
	reintest.Eventually(t, "the daemon is gone", func() bool { return !running() })
	reintest.Must(t, p.run("true").Close())
	if left := outside(t, p.State, "ls runs"); left != "" {
		t.Errorf("%s is left", left)
	}
}

func TestCheckSaysWhyWhereNamespacesAreRefused(t *testing.T) {
	reintest.Must(t, sandbox.Check(t.Context()))
	// A sandbox is such a place.
	newProject(t, nil).fails("probe check", "no sandbox can be enforced here: make namespaces")
}
