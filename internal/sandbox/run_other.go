//go:build !linux && !darwin

package sandbox

import (
	"context"
	"fmt"
	"runtime"
)

const checkFolder = ""

func child() int { return 1 }

func (*job) confined(context.Context, string) (*Result, error) {
	return nil, fmt.Errorf("no sandbox can be enforced on %s, so no command runs. Run Rein on Linux or macOS", runtime.GOOS)
}
