package broker

import (
	"context"
	"syscall"
	"time"
)

// resumeBytes is the room at which a halted server is started again.
const resumeBytes = 16 << 20

func (e *Embedded) freeBytes() (uint64, error) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(e.dir, &stat)
	return stat.Bavail * uint64(stat.Bsize), err //nolint:gosec // a block size is positive
}

func (e *Embedded) isHalted() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.halted
}

// halt runs inside the write that failed. The server may still hold that message in memory,
// so the services are cut off before they can read, and act on, what is not on disk.
func (e *Embedded) halt() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, link := range e.links {
		_ = link.Close()
	}
	e.halted, e.links = true, nil
	select {
	case e.full <- struct{}{}:
	default:
	}
}

// outlastFullDisk starts the server again once there is room: after one failed write, a stream
// takes no other for as long as its server runs. The services keep their work in hand meanwhile.
func (e *Embedded) outlastFullDisk(ctx context.Context) {
	for {
		select {
		case <-e.full:
		case <-ctx.Done():
			return
		}
		e.log.Error("the disk under the log is full: tasks are paused until it has room", "folder", e.dir)
		e.shutDown()
		for resumed := false; !resumed; {
			select {
			case <-e.full: // the stopped server's last complaints
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
				if free, err := e.freeBytes(); err != nil || free < resumeBytes {
					continue
				}
				err := e.launch()
				if resumed = err == nil; !resumed {
					e.log.Error("the disk has room, and the log does not open yet", "error", err)
				}
			}
		}
		e.log.Warn("the disk has room again, and tasks go on")
	}
}
