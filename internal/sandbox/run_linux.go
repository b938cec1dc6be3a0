package sandbox

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// checkFolder is where Check tries a sandbox. In a container /tmp is an overlay, which cannot hold another.
const checkFolder = "/dev/shm"

// advice follows an error that the machine's settings explain.
const advice = "Commands need Linux 5.14 or later, with user namespaces open to this user. " +
	"Check the sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone. " +
	"On Ubuntu, give rein an AppArmor profile that allows userns. " +
	"In Docker, set --security-opt to seccomp=unconfined, apparmor=unconfined and systempaths=unconfined"

func refusal(err error) error {
	return fmt.Errorf("no sandbox can be enforced here: %w. %s", err, advice)
}

// confined runs the job in new namespaces, with dir as its scratch.
func (j *job) confined(ctx context.Context, dir string) (*Result, error) {
	w := j.newWatch(ctx)
	defer w.cancel(nil)
	if machine := (unix.Sysinfo_t{}); j.Memory == 0 && unix.Sysinfo(&machine) == nil {
		j.limits.memory = min(j.limits.memory, machine.Totalram*uint64(machine.Unit)/4*3)
	}
	p := &plan{
		Scratch: dir, Dir: j.root, Args: j.Args, Proxy: j.Proxy != nil,
		Memory: j.limits.memory, Threads: j.limits.threads, Files: j.limits.files, Disk: j.limits.disk,
	}
	cmd, control, err := j.launch(w, p)
	if err != nil {
		return nil, err
	}
	defer control.Close() //nolint:errcheck // the child has ended
	// The child takes a moment to start, which is spent on the plan.
	err = j.complete(ctx, p)
	began, before := time.Now(), used(dir)
	var files []*os.File
	if err == nil {
		files, err = instruct(control, p)
	}
	if err != nil {
		w.cancel(nil)
		_ = cmd.Wait()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if printed := w.output.String(); printed != "" {
			err = fmt.Errorf("%w: %s", err, printed)
		}
		return nil, err
	}

	layers := filepath.Join(dir, layersDir)
	inside := meter{fmt.Sprintf("/proc/self/fd/%d", files[0].Fd()), files[1], j.limits}
	var watchers sync.WaitGroup
	watchers.Go(func() { w.poll(25*time.Millisecond, inside.passed) })
	watchers.Go(func() { w.poll(250*time.Millisecond, func() string { return inside.filled(layers, before) }) })
	if j.Proxy != nil {
		if listener, err := net.FileListener(files[2]); err == nil {
			watchers.Go(func() { w.serve(listener, j.Proxy) })
		}
		// Were it left open with nobody to accept, the command would wait and not fail.
		_ = files[2].Close()
	}
	_ = cmd.Wait()
	result := w.result(cmd.ProcessState, began)
	watchers.Wait()
	for _, f := range files {
		_ = f.Close()
	}

	if j.warm != "" && staleCache.overfills(filepath.Join(dir, cacheDir), 0) {
		j.cool()
	}
	c := changes{root: j.root, staged: filepath.Join(dir, upperDir), hidden: j.hidden}
	// Reading unlocks the folders, so it comes before the last measurement.
	if result.Killed != KilledDisk && errors.Join(os.Chmod(c.staged, 0o700), c.readUpper(".", true, false)) == nil && //nolint:gosec // a folder
		!j.limits.overfills(layers, 0) {
		result.Writes = c.sorted()
	} else {
		result.kill(KilledDisk)
	}
	return result, nil
}

// launch starts the child, which waits for its plan on the returned socket.
func (j *job) launch(w *watch, p *plan) (*exec.Cmd, *net.UnixConn, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "control"), os.NewFile(uintptr(pair[1]), "control")
	defer ours.Close()   //nolint:errcheck // copied below
	defer theirs.Close() //nolint:errcheck // the child has its own
	control, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, err
	}

	// The user keeps their ids, so that files keep their owners.
	uids, gids := sameIDs(os.Geteuid()), sameIDs(os.Getegid())
	var owner unix.Stat_t
	if os.Geteuid() == 0 && unix.Stat(j.root, &owner) == nil {
		uids, gids, p.Foreign = sameIDs(0, int(owner.Uid)), sameIDs(os.Getegid(), int(owner.Gid)), owner.Uid != 0
	}
	cmd := exec.CommandContext(w.ctx, "/proc/self/exe")
	cmd.Args, cmd.Env, cmd.ExtraFiles = []string{childName}, []string{"GOMAXPROCS=2"}, []*os.File{theirs}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
			unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP,
		UidMappings: uids, GidMappings: gids, Setsid: true,
		AmbientCaps: []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_SYS_RESOURCE,
			unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_FOWNER, unix.CAP_CHOWN, unix.CAP_MKNOD,
		},
	}
	w.connect(cmd, &j.Spec)
	if err := cmd.Start(); err != nil {
		_ = control.Close()
		if w.ctx.Err() != nil {
			return nil, nil, w.ctx.Err()
		}
		return nil, nil, refusal(fmt.Errorf("make namespaces: %w", err))
	}
	return cmd, control.(*net.UnixConn), nil
}

func sameIDs(ids ...int) (mappings []syscall.SysProcIDMap) {
	for i, id := range ids {
		if i == 0 || id != ids[0] {
			mappings = append(mappings, syscall.SysProcIDMap{ContainerID: id, HostID: id, Size: 1})
		}
	}
	return mappings
}

// complete adds the file system and the environment to the plan.
func (j *job) complete(ctx context.Context, p *plan) error {
	var git []mount
	dir := filepath.Join(p.Scratch, "git")
	found, err := j.viewGit(ctx, dir)
	if err == nil && found {
		git, err = j.gitMounts(dir)
	}
	r := rooms{workspace: filepath.Clean(j.Root), home: j.privateHome(), tmp: "/tmp", goCache: goCachePath}
	if j.Proxy != nil {
		r.proxy = fmt.Sprintf("127.0.0.1:%d", proxyPort)
	}
	p.Mounts, p.Hidden, p.Env = j.layout(git), j.hidden.tops(), j.environ(r)
	return err
}

// instruct sends the plan, and returns the files with which the child announces the sandbox.
func instruct(control *net.UnixConn, p *plan) ([]*os.File, error) {
	if err := gob.NewEncoder(control).Encode(p); err != nil {
		return nil, fmt.Errorf("instruct the sandbox: %w", err)
	}
	first, rights := make([]byte, 1), make([]byte, unix.CmsgSpace(3*4))
	_, n, _, _, err := control.ReadMsgUnix(first, rights)
	if err != nil {
		return nil, fmt.Errorf("the sandbox ended before it was ready: %w", err)
	}
	if n == 0 {
		rest, _ := io.ReadAll(control)
		return nil, errors.New(string(first) + string(rest))
	}
	messages, err := unix.ParseSocketControlMessage(rights[:n])
	if err != nil {
		return nil, err
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	var files []*os.File
	for _, fd := range fds {
		files = append(files, os.NewFile(uintptr(fd), "sandbox"))
	}
	return files, err
}
