// Package sandbox runs a command that nobody trusts. The command sees a private copy of
// the workspace and its toolchain, and nothing else of the machine. What it writes is
// staged and listed, for the caller to apply or to drop.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// Spec says what to run, and what it may see.
type Spec struct {
	// Root is the workspace. The command runs there, and sees it at the same path.
	Root string
	// Args are the program and its arguments. A shell line is passed as Shell(line).
	Args  []string
	Stdin []byte
	// Env goes on top of a scrubbed environment.
	Env map[string]string
	// Hidden are files and folders, as paths from Root, that the command must not see.
	Hidden []string
	// Denies is the same rule, for paths that exist only in git's objects.
	Denies func(path string) bool
	// DeniesKey is any text that changes whenever Denies does, such as its patterns.
	// Without one, every run asks Denies about every path that git knows.
	DeniesKey string
	// Secret are absolute paths that are never visible, even below something readable.
	Secret []string
	// Read are more absolute paths to read.
	Read []string
	// Proxy is an HTTP proxy that the command reaches on its loopback. Nil means no network.
	Proxy http.Handler
	// State is a private folder for this workspace that lasts between runs. Runs may share it at once.
	State string
	// Memory bounds all of the command's processes and temporary files together. Zero is the default.
	Memory uint64
	// SplitOutput keeps standard output apart, in Result.Stdout.
	SplitOutput bool
}

// Why a command was killed.
const (
	KilledTime      = "time"
	KilledMemory    = "memory"
	KilledOutput    = "output"
	KilledProcesses = "processes"
	KilledDisk      = "disk"
	KilledStopped   = "stopped"
)

// Result is how a command ended, and what it wrote.
type Result struct {
	// ExitCode is as a shell gives it: 127 for no such program, and 128 plus the number of a signal.
	ExitCode int
	// Killed is empty, or why the command was killed.
	Killed string
	// Output is the head and the tail of what it printed, as valid UTF-8.
	Output string
	// Stdout is the whole standard output, with Spec.SplitOutput.
	Stdout []byte
	Began  time.Time
	// Writes are sorted by path. There are none after KilledDisk, which is also
	// the end of a command that made a tree deeper than a path can name.
	Writes []Write

	scratch *scratch
}

// Close removes the staged files.
func (r *Result) Close() error { return r.scratch.remove() }

// Write is one path that a command left other than it found it. A path has one Write:
// where a file took a folder's place, that is the file, and the folder's content is Deleted.
type Write struct {
	// Path is from Root.
	Path    string
	Deleted bool
	// Mode is that of a file, a folder or a link: the new one, or the one deleted.
	Mode fs.FileMode
	// Staged is where the new content or link is. Its own mode may differ from Mode.
	Staged string
}

// Shell returns the arguments that run a shell line.
func Shell(line string) []string {
	// People and models write bash, which Debian's sh is not.
	if _, err := os.Stat("/bin/bash"); err == nil {
		return []string{"/bin/bash", "-c", line}
	}
	return []string{"/bin/sh", "-c", line}
}

// Check returns nil if a sandbox can be enforced here. If not, it says why and what to do.
func Check(ctx context.Context) error {
	dir, err := os.MkdirTemp(checkFolder, "rein-check-")
	if err != nil {
		return err
	}
	defer removeAll(dir) //nolint:errcheck // a few empty folders
	root := filepath.Join(dir, "workspace")
	if err := os.Mkdir(root, 0o700); err != nil {
		return err
	}
	result, err := Run(ctx, Spec{Root: root, State: filepath.Join(dir, "state"), Args: Shell(":")})
	if err != nil {
		return err
	}
	defer result.Close() //nolint:errcheck // removed above
	if result.ExitCode != 0 {
		return errors.Join(ctx.Err(), fmt.Errorf("a shell does not run in the sandbox: exit code %d: %s", result.ExitCode, result.Output))
	}
	return nil
}

// Run runs a command to its end. When ctx ends, or the command's first process does,
// all of its processes are killed. An error means that it did not start.
func Run(ctx context.Context, spec Spec) (*Result, error) {
	j, err := newJob(spec)
	if err != nil {
		return nil, err
	}
	j.warmUp(ctx)
	return j.run(ctx)
}

func (j *job) run(ctx context.Context) (*Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	scratch, err := newScratch(j.State)
	if err != nil {
		return nil, fmt.Errorf("make room for the command: %w", err)
	}
	result, err := j.confined(ctx, scratch.dir)
	if err != nil {
		return nil, errors.Join(err, scratch.remove())
	}
	result.scratch = scratch
	return result, nil
}
