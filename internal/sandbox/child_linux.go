package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// plan is all that the child is told. It travels as gob, since a path need not be UTF-8.
type plan struct {
	Scratch string
	Mounts  []mount
	Hidden  []string
	Dir     string
	Args    []string
	Env     []string
	Proxy   bool
	// Foreign says that Rein is root and the workspace another user's.
	Foreign        bool
	Memory         uint64
	Threads, Files int
	Disk           int64
}

// proxyPort is on the private loopback. It is below the ports given out at random, and no common server's.
const proxyPort = 31280

// child is the first process of the sandbox. When it ends, the kernel kills every other.
func child() int {
	control := os.NewFile(controlFD, "control")
	// The first process gets only the signals that it handles, and Go handles most by exiting.
	signal.Notify(make(chan os.Signal, 1))
	var p plan
	if err := gob.NewDecoder(control).Decode(&p); err != nil {
		return 1
	}
	go func() {
		// The socket closes however Rein ends.
		_, _ = io.Copy(io.Discard, control)
		os.Exit(1)
	}()

	check := func(err error) {
		switch {
		case err == nil:
			return
		case errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOSYS):
			err = refusal(err)
		default:
			err = fmt.Errorf("set up the sandbox: %w", err)
		}
		_, _ = io.WriteString(control, err.Error())
		os.Exit(1)
	}
	check(p.setUp())
	started := make(chan error)
	var pid int
	go func() {
		// The thread gives up its rights for good, and ends with this goroutine.
		runtime.LockOSThread()
		check(p.confine())
		check(p.announce())
		var err error
		pid, err = p.start()
		started <- err
	}()
	if err := <-started; err != nil {
		return cannotStart(p.Args[0], err)
	}
	for {
		// Orphans come here too.
		var status syscall.WaitStatus
		if ended, err := syscall.Wait4(-1, &status, 0, nil); ended == pid {
			return exitCode(status)
		} else if err != nil && !errors.Is(err, syscall.EINTR) {
			return 1
		}
	}
}

func (p *plan) setUp() error {
	// If the machine runs out of memory first, the kernel should pick the command.
	if err := os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0); err != nil {
		return err
	}
	if err := os.Chdir(p.Scratch); err != nil {
		return err
	}
	if err := p.enter(); err != nil {
		return err
	}
	if err := unix.Sethostname([]byte(hostName)); err != nil {
		return fmt.Errorf("set the host name: %w", err)
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("start the loopback: %w", err)
	}
	return nil
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd) //nolint:errcheck // nothing was sent
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// announce tells Rein that the sandbox stands. With that go two files through
// which Rein watches it, and the socket on which Rein is to be the proxy.
func (p *plan) announce() error {
	root, errRoot := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	// This file lists the shared memory of whoever opened it.
	segments, errSegments := unix.Open("/proc/sysvipc/shm", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if errors.Is(errSegments, fs.ErrNotExist) {
		segments, errSegments = unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	}
	if err := errors.Join(errRoot, errSegments); err != nil {
		return err
	}
	fds := []int{root, segments}
	if p.Proxy {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err == nil {
			err = errors.Join(unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: proxyPort}), unix.Listen(fd, unix.SOMAXCONN))
		}
		if err != nil {
			return fmt.Errorf("listen as the proxy: %w", err)
		}
		fds = append(fds, fd)
	}
	return unix.Sendmsg(controlFD, []byte{0}, unix.UnixRights(fds...), nil, 0)
}

func (p *plan) start() (pid int, err error) {
	for _, variable := range p.Env {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			_ = os.Setenv("PATH", path)
		}
	}
	program, err := exec.LookPath(p.Args[0])
	if err != nil {
		return 0, err
	}
	attributes := &syscall.ProcAttr{Env: p.Env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setsid: true}}
	return syscall.ForkExec(program, p.Args, attributes) //nolint:gosec // this is the sandbox
}

// cannotStart says what a shell would, and returns its exit code.
func cannotStart(program string, err error) int {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		fmt.Fprintf(os.Stderr, "%s: command not found\n", program)
		return 127
	}
	fmt.Fprintf(os.Stderr, "%s: cannot run: %v\n", program, err)
	return 126
}
