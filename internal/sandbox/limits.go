package sandbox

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
)

// limits bound one command.
type limits struct {
	memory uint64
	// threads counts those of every process.
	threads int
	// disk and files bound what it writes to the workspace and to caches.
	disk  int64
	files int
	// output bounds all that it prints, and stdout what SplitOutput keeps.
	output, stdout int
}

var defaultLimits = limits{memory: 8 << 30, threads: 4096, disk: 16 << 30, files: 1_000_000, output: 256 << 20, stdout: 32 << 20}

// overfills reports whether what is below dir, and more bytes besides, pass the limits.
func (l limits) overfills(dir string, more int64) bool {
	size, files, _ := footprint(dir)
	return l.passedBy(size+more, files)
}

func (l limits) passedBy(size int64, files int) bool { return size > l.disk || files > l.files }

// footprint measures what is below dir, and says whether that was all. A hole in a file counts, since whoever copies the file fills it.
func footprint(dir string) (size int64, files int, all bool) {
	all = true
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			// The command is changing the tree meanwhile.
			all = all && errors.Is(err, fs.ErrNotExist)
			return nil
		}
		files++
		if info, err := entry.Info(); err == nil {
			size += max(info.Size(), blocks(info))
		}
		return nil
	})
	return size, files, all
}

func blocks(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }
