package cli

import (
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rein-harness/rein/internal/reintest"
)

// terminal is `rein run` on a pseudo-terminal, with an agent whose two calls are each held.
type terminal struct {
	*testing.T
	data   string
	cmd    *exec.Cmd
	keys   *os.File
	mu     sync.Mutex
	screen strings.Builder
	read   int
}

func runAtTerminal(t *testing.T) *terminal {
	t.Parallel()
	keys, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	reintest.Must(t, err)
	t.Cleanup(func() { _ = keys.Close() })
	reintest.Must(t, unix.IoctlSetPointerInt(int(keys.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keys.Fd()), unix.TIOCGPTN)
	reintest.Must(t, err)
	tty, err := os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|syscall.O_NOCTTY, 0)
	reintest.Must(t, err)
	defer func() { _ = tty.Close() }()

	term := &terminal{T: t, data: t.TempDir(), keys: keys}
	term.cmd = exec.CommandContext(t.Context(), reintest.Binary, "run", "--data", term.data, "-f", "testdata/held.yaml", "--id", "mine", "Pay both.")
	term.cmd.Stdin, term.cmd.Stdout, term.cmd.Stderr = tty, tty, tty
	term.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	reintest.Must(t, term.cmd.Start())
	go func() { _, _ = io.Copy(term, keys) }() // it ends with the terminal
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(term.text())
		}
	})
	return term
}

func (t *terminal) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.screen.Write(b)
}

func (t *terminal) text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.screen.String()
}

// shows waits for each text in turn.
func (t *terminal) shows(texts ...string) {
	t.Helper()
	for _, text := range texts {
		reintest.Eventually(t, "the terminal shows "+text, func() bool { return strings.Contains(t.text()[t.read:], text) })
		t.read += strings.Index(t.text()[t.read:], text) + len(text)
	}
}

func (t *terminal) press(keys string) {
	t.Helper()
	_, err := t.keys.WriteString(keys)
	reintest.Must(t, err)
}

func (t *terminal) exits(code int) {
	t.Helper()
	if _ = t.cmd.Wait(); t.cmd.ProcessState.ExitCode() != code {
		t.Errorf("got %v, want exit code %d", t.cmd.ProcessState, code)
	}
}

func TestRunAsksAtTheTerminal(t *testing.T) {
	term := runAtTerminal(t)
	term.shows(`confirmation of pay {"amount":600}`, "Confirm? [y/N]")
	// The second yes comes before its question, so it must not count.
	term.press("y\ny\n")
	term.shows(`pay {"paid":600}`, `approval of pay {"amount":6000}`, "Approve, as the administrator? [y/N]")
	term.press("\n")
	term.shows("reject", "incomplete", "not done")
	term.exits(1)
}

func TestRunGoesOnWhenAHoldIsDecidedElsewhere(t *testing.T) {
	term := runAtTerminal(t)
	term.shows("Confirm? [y/N]")
	term.press("yes\n")
	term.shows("Approve, as the administrator? [y/N]")
	holds, err := exec.Command(reintest.Binary, "approvals", "--data", term.data).Output()
	reintest.Must(t, err)
	id := strings.Fields(strings.Split(string(holds), "\n")[1])[0]
	reintest.Must(t, exec.Command(reintest.Binary, "approve", "--data", term.data, id).Run())
	term.shows("no longer open", `pay {"paid":6000}`, "completed")
	term.exits(0)
}

func TestCtrlCCancelsTheTask(t *testing.T) {
	term := runAtTerminal(t)
	term.shows("Confirm? [y/N]")
	term.press("\x03")
	term.shows("Cancelling", "cancelled  mine")
	term.exits(1)
	rows, err := exec.Command(reintest.Binary, "audit", "query", "--data", term.data, "SELECT status FROM tasks").Output()
	if err != nil || !strings.Contains(string(rows), "cancelled") {
		t.Errorf("the trail has %q (%v)", rows, err)
	}
}

func TestCtrlDLeavesTheTaskWaiting(t *testing.T) {
	term := runAtTerminal(t)
	term.shows("Confirm? [y/N]")
	term.press("\x04")
	term.shows("waiting  mine", "rein approve apr_")
	term.exits(3)
}
