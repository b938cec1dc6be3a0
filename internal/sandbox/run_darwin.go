package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/rein-harness/rein/internal/seatbelt"
)

const (
	sandboxExec = "/usr/bin/sandbox-exec"
	// checkFolder is the usual one for temporary files.
	checkFolder = ""
)

// child stays outside the sandbox, and kills its own group once Rein is gone.
func child() int {
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(controlFD, "control"))
		_ = syscall.Kill(0, syscall.SIGKILL)
	}()
	cmd := exec.Command(sandboxExec, os.Args[1:]...) //nolint:gosec // a profile, and the command that it confines
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		fmt.Fprintln(os.Stderr, err)
		return 126
	}
	return exitCode(cmd.ProcessState.Sys().(syscall.WaitStatus))
}

// confined runs the job under sandbox-exec, on a clone of the workspace in dir.
func (j *job) confined(ctx context.Context, dir string) (*Result, error) {
	if !executable(sandboxExec) {
		return nil, errors.New("no sandbox can be enforced here: this macOS has no " + sandboxExec + ". Run Rein on Linux")
	}
	w := j.newWatch(ctx)
	defer w.cancel(nil)
	r, staged, err := j.furnish(ctx, dir)
	if err != nil {
		return nil, err
	}
	sockets, err := exec.CommandContext(ctx, "/usr/sbin/netstat", "-an").Output()
	if err != nil {
		return nil, fmt.Errorf("list the ports in use: %w", err)
	}
	if j.Proxy != nil {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		r.proxy = listener.Addr().String()
		go w.serve(listener, j.Proxy)
	}
	profile := filepath.Join(dir, "profile")
	if err := os.WriteFile(profile, []byte(seatbelt.Profile(j.rules(dir, r), seatbelt.Listening(string(sockets)))), 0o600); err != nil {
		return nil, err
	}
	disk, stale := j.limits.beyond(dir), staleCache.beyond(r.goCache)
	result, err := j.supervise(w, r, profile, func() bool { return disk.overfills(dir, 0) })
	if err != nil {
		return nil, err
	}
	if j.warm != "" && stale.overfills(r.goCache, 0) {
		j.cool()
	}
	if result.Killed != KilledDisk && staged.compare() == nil && !disk.overfills(dir, 0) {
		result.Writes = staged.sorted()
	} else {
		result.kill(KilledDisk)
	}
	return result, nil
}

func (j *job) supervise(w *watch, r rooms, profile string, overfilled func() bool) (*Result, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer ours.Close()   //nolint:errcheck // nothing was written
	defer theirs.Close() //nolint:errcheck // the child has its own
	// The shell finds the program, and says as on Linux if it cannot.
	args := slices.Concat([]string{"-f", profile, "/bin/sh", "-c", `exec "$@"`, "sh"}, j.Args)
	cmd := exec.CommandContext(w.ctx, self, args...) //nolint:gosec // Rein itself
	cmd.Args[0], cmd.Dir, cmd.Env, cmd.ExtraFiles = childName, r.workspace, j.environ(r), []*os.File{theirs}
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, time.Second
	cmd.Cancel = func() error { return killFamily(cmd.Process.Pid) }
	w.connect(cmd, &j.Spec)
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var watchers sync.WaitGroup
	watchers.Go(func() {
		w.poll(250*time.Millisecond, func() string {
			switch pids, memory := family(cmd.Process.Pid); {
			case len(pids) > j.limits.threads:
				return KilledProcesses
			case memory > j.limits.memory:
				return KilledMemory
			}
			return ""
		})
	})
	watchers.Go(func() {
		w.poll(time.Second, func() string { return map[bool]string{true: KilledDisk}[overfilled()] })
	})
	_ = cmd.Wait()
	_ = killFamily(cmd.Process.Pid)
	result := w.result(cmd.ProcessState, began)
	watchers.Wait()
	return result, nil
}

func family(group int) (pids []int, memory uint64) {
	listing, _ := exec.Command("/bin/ps", "-axo", seatbelt.Columns).Output()
	return seatbelt.Family(string(listing), group)
}

func killFamily(group int) error {
	pids, _ := family(group)
	err := syscall.Kill(-group, syscall.SIGKILL)
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	return err
}
