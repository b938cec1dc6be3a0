package trace

import (
	"bytes"
	"context"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/rein-harness/rein/internal/wait"
)

// tailBytes is how far from the end a line that has just been written can be.
const tailBytes = 16 << 20

// Await returns once another process has written an event to a trace, or with ctx's error.
func Await(ctx context.Context, root, name, id string) error {
	for !holds(root, name, id) {
		if err := wait.For(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

func holds(root, name, id string) bool {
	dir, err := os.OpenRoot(root)
	if err != nil {
		return false
	}
	defer func() { _ = dir.Close() }()
	f, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	size, _ := f.Seek(0, io.SeekEnd) // what has no end holds nothing
	tail, _ := io.ReadAll(io.NewSectionReader(f, max(0, size-tailBytes), min(size, tailBytes)))
	_, rest, found := bytes.Cut(tail, []byte(`"id":"`+id+`"`))
	return found && bytes.IndexByte(rest, '\n') >= 0
}
