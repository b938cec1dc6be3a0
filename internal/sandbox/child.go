package sandbox

import "os"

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
		os.Exit(child())
	}
}
