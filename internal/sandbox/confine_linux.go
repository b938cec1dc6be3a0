package sandbox

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// confine takes from the calling thread, and so from what it starts, every means to undo the sandbox.
func (p *plan) confine() error {
	// Without this, the command could attach to the threads that keep their capabilities.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	// Each is past the limit that Rein watches, so that the watch can say which was passed.
	for resource, most := range map[int]uint64{
		unix.RLIMIT_CORE:  0,
		unix.RLIMIT_FSIZE: uint64(p.Disk) + 1,    //nolint:gosec // positive
		unix.RLIMIT_NPROC: uint64(p.Threads) * 2, //nolint:gosec // positive
	} {
		var now unix.Rlimit
		if err := unix.Getrlimit(resource, &now); err != nil {
			return err
		}
		if err := unix.Setrlimit(resource, &unix.Rlimit{Cur: min(most, now.Cur), Max: min(most, now.Max)}); err != nil {
			return fmt.Errorf("set limit %d: %w", resource, err)
		}
	}
	if err := p.dropCapabilities(); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if err := filterCalls(); err != nil {
		return fmt.Errorf("install the seccomp filter: %w", err)
	}
	return nil
}

func (p *plan) dropCapabilities() error {
	var keep uint32
	if p.Foreign {
		// These reach only the files of root and of the workspace's owner, and no read-only mount.
		keep = 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER
	}
	for capability := uintptr(0); ; capability++ {
		if keep>>capability&1 == 1 {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) {
			break
		} else if err != nil {
			return err
		}
	}
	// With nothing inheritable, the ambient set empties too.
	sets := [2]unix.CapUserData{{Effective: keep, Permitted: keep}}
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
}

// filterCalls refuses the system calls that reach past namespaces: the user's keyring, sockets
// to a hypervisor, and io_uring, which makes sockets unseen. Another architecture's calls have
// other numbers, so they are refused whole.
func filterCalls() error {
	arch, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64, "riscv64": unix.AUDIT_ARCH_RISCV64}[runtime.GOARCH]
	if !known {
		return fmt.Errorf("there is none for %s", runtime.GOARCH)
	}
	const numberAt, archAt, firstArgumentAt, x32 = 0, 4, 16, 1 << 30
	var program []bpf.Instruction
	load := func(at uint32) { program = append(program, bpf.LoadAbsolute{Off: at, Size: 4}) }
	answer := func(test bpf.JumpTest, value, action uint32) {
		program = append(program, bpf.JumpIf{Cond: test, Val: value, SkipFalse: 1}, bpf.RetConstant{Val: action})
	}
	const missing = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	load(archAt)
	answer(bpf.JumpNotEqual, arch, missing)
	load(numberAt)
	answer(bpf.JumpGreaterOrEqual, x32, missing)
	for _, call := range []uint32{unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_IO_URING_SETUP, unix.SYS_SYSLOG} {
		answer(bpf.JumpEqual, call, missing)
	}
	answer(bpf.JumpNotEqual, unix.SYS_SOCKET, unix.SECCOMP_RET_ALLOW)
	load(firstArgumentAt)
	for _, family := range []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK} {
		answer(bpf.JumpEqual, family, unix.SECCOMP_RET_ALLOW)
	}
	raw, err := bpf.Assemble(append(program, bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)}))
	if err != nil {
		return err
	}
	filter := make([]unix.SockFilter, len(raw))
	for i, r := range raw {
		filter[i] = unix.SockFilter{Code: r.Op, Jt: r.Jt, Jf: r.Jf, K: r.K}
	}
	loaded := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}                                         //nolint:gosec // a few dozen
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(loaded))) //nolint:gosec // the call takes a pointer
	if errno != 0 {
		return errno
	}
	return nil
}
