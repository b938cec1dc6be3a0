package sandbox

import (
	"context"
	"os/exec"
)

var GoBuilds = goBuilds

// Small are limits that a test can pass. One that is zero stays as it is.
type Small struct {
	Threads, Files, Output, Stdout int
	Disk                           int64
}

// RunWithin is Run with smaller limits.
func RunWithin(ctx context.Context, spec Spec, small Small) (*Result, error) {
	j, err := newJob(spec)
	if err != nil {
		return nil, err
	}
	l := &j.limits
	for limit, value := range map[*int]int{&l.threads: small.Threads, &l.files: small.Files, &l.output: small.Output, &l.stdout: small.Stdout} {
		if value != 0 {
			*limit = value
		}
	}
	if small.Disk != 0 {
		l.disk = small.Disk
	}
	return j.run(ctx)
}

// OnReplica does what macOS does around a command: it copies root to staged, calls change, and lists the writes.
func OnReplica(root, staged string, hide []string, change func()) ([]Write, error) {
	hidden := pathSet{".git": true}
	for _, path := range hide {
		hidden[path] = true
	}
	r, err := newReplica(root, staged, hidden, func(from, to string) error { return exec.Command("cp", "-pPR", from, to).Run() })
	if err != nil {
		return nil, err
	}
	change()
	err = r.compare()
	return r.sorted(), err
}
