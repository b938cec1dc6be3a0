package engine

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// What ClickHouse reads to size itself.
var machineFiles = []string{
	"/proc/self", "/proc/meminfo", "/proc/cpuinfo", "/proc/sys/vm", "/sys/fs/cgroup", "/sys/devices/system", "/dev/urandom",
}

// confine uses Landlock to keep this thread, and those that it starts, inside dir.
// The library lets any login read any file with the function file(), and no grant or setting stops it.
// go-landlock cannot be used: it restricts all threads, which Go refuses once purego is linked.
func confine(dir string) error {
	runtime.LockOSThread()
	const (
		read = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
		// Every right of Landlock's second version, the first that lets a file move between folders.
		all = unix.LANDLOCK_ACCESS_FS_REFER<<1 - 1
	)
	if !canConfine() {
		return nil
	}
	attr := unix.LandlockRulesetAttr{Handled_access_fs: all}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0) //nolint:gosec // the call takes a struct
	if errno != 0 {
		return fmt.Errorf("make a Landlock ruleset: %w", errno)
	}
	if err := allow(ruleset, dir, all); err != nil {
		return err
	}
	for _, path := range machineFiles {
		if err := allow(ruleset, path, read); err != nil && !errors.Is(err, os.ErrNotExist) && !errors.Is(err, os.ErrPermission) {
			return err
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("give up new privileges: %w", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return fmt.Errorf("apply the Landlock ruleset: %w", errno)
	}
	return nil
}

func canConfine() bool {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && abi >= 2
}

//nolint:gosec // the call takes a struct, and descriptors are small
func allow(ruleset uintptr, path string, rights uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	defer func() { _ = unix.Close(fd) }()
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		rights &= unix.LANDLOCK_ACCESS_FS_READ_FILE
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return fmt.Errorf("allow %s: %w", path, errno)
	}
	return nil
}
