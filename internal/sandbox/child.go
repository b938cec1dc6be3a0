package sandbox

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
)

const (
	// childName is the program name of the process that is to become a sandbox.
	childName = "rein-sandbox"
	// controlFD is the child's connection to Rein.
	controlFD = 3
)

// RunChild turns the process into a sandbox if Run launched it, and then never returns.
// Otherwise it returns at once. Call it first in main and in TestMain.
func RunChild() {
	if len(os.Args) > 0 && os.Args[0] == childName {
		keepFilesBack()
		os.Exit(child())
	}
}

// keepFilesBack keeps from the command the control connection, and whatever Rein's own parent left open.
func keepFilesBack() {
	open, err := os.ReadDir("/dev/fd")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd >= controlFD {
			syscall.CloseOnExec(fd)
		}
	}
}
