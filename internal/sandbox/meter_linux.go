package sandbox

import (
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// meter measures a sandbox from outside, through its own /proc. An ordinary user has no
// control group to do that, and a limit on address space would stop Go, Node and the JVM at once.
type meter struct {
	// root leads to the sandbox's root.
	root string
	// segments lists its System V shared memory.
	segments *os.File
	limits   limits
}

// processes returns the command's folders in /proc.
func (m meter) processes() (dirs []string) {
	entries, _ := os.ReadDir(m.root + "/proc")
	for _, entry := range entries {
		if pid, _ := strconv.Atoi(entry.Name()); pid > 1 {
			dirs = append(dirs, m.root+"/proc/"+entry.Name())
		}
	}
	return dirs
}

// passed returns the limit on memory or processes that the command has passed, if any.
func (m meter) passed() string {
	processes := m.processes()
	if len(processes) > m.limits.threads {
		return KilledProcesses
	}
	var threads uint64
	resident := make([]uint64, len(processes))
	// The private folders share one file system.
	total := m.detached() + uint64(used(m.root+"/dev/shm")+m.unnamed(processes, true)) //nolint:gosec // a size
	for i, dir := range processes {
		status := readText(dir + "/status")
		threads += sum(status, "Threads")
		resident[i] = sum(status, "RssAnon", "RssShmem", "VmSwap") << 10
		total += resident[i]
	}
	if threads > uint64(m.limits.threads) { //nolint:gosec // positive
		return KilledProcesses
	}
	// That counts a page once for each process that shares it. The exact figure is slow to get.
	for i := 0; i < len(processes) && total > m.limits.memory; i++ {
		if rollup, err := os.ReadFile(processes[i] + "/smaps_rollup"); !os.IsPermission(err) {
			total = total - resident[i] + sum(string(rollup), "Pss_Anon", "Pss_Shmem", "SwapPss")<<10
		}
	}
	if total > m.limits.memory {
		return KilledMemory
	}
	return ""
}

// filled returns KilledDisk if the command has written too much to layers.
// before is how full their disk was when it began.
func (m meter) filled(layers string, before int64) string {
	size, files, all := footprint(layers)
	if !all {
		// It has locked a folder, so all that the disk has lost since counts against it.
		size = max(size, used(layers)-before)
	}
	if m.limits.passedBy(size+m.unnamed(m.processes(), false), files) {
		return KilledDisk
	}
	return ""
}

// used is how full the file system of path is.
func used(path string) int64 {
	var stat unix.Statfs_t
	if unix.Statfs(path, &stat) != nil {
		return 0
	}
	return int64(stat.Blocks-stat.Bfree) * stat.Bsize //nolint:gosec // a size
}

// detached is the size of the shared memory that no process has mapped.
func (m meter) detached() (size uint64) {
	const attachedColumn, residentColumn = 6, 14
	listing, _ := io.ReadAll(io.NewSectionReader(m.segments, 0, math.MaxInt64))
	for line := range strings.Lines(string(listing)) {
		if fields := strings.Fields(line); len(fields) > residentColumn && fields[attachedColumn] == "0" {
			n, _ := strconv.ParseUint(fields[residentColumn], 10, 64)
			size += n
		}
	}
	return size
}

// unnamed is the size of the open files that no folder lists: those in memory, or those on disk.
func (m meter) unnamed(processes []string, inMemory bool) (size int64) {
	seen := map[[2]uint64]bool{}
	for _, dir := range processes {
		entries, _ := os.ReadDir(dir + "/fd")
		for _, entry := range entries {
			path := filepath.Join(dir, "fd", entry.Name())
			target, _ := os.Readlink(path)
			if !strings.HasSuffix(target, " (deleted)") || strings.HasPrefix(target, "/memfd:") != inMemory {
				continue
			}
			if info, err := os.Stat(path); err == nil && !seen[identity(info)] {
				seen[identity(info)] = true
				size += blocks(info)
			}
		}
	}
	return size
}

func identity(info fs.FileInfo) [2]uint64 {
	stat := info.Sys().(*syscall.Stat_t)
	return [2]uint64{stat.Dev, stat.Ino}
}

func readText(path string) string {
	data, _ := os.ReadFile(path) //nolint:gosec // in /proc
	return string(data)
}

// sum adds up some fields of a file with lines such as "VmSwap:  12 kB".
func sum(text string, fields ...string) (total uint64) {
	for line := range strings.Lines(text) {
		if name, value, _ := strings.Cut(line, ":"); slices.Contains(fields, name) {
			n, _ := strconv.ParseUint(strings.TrimSuffix(strings.TrimSpace(value), " kB"), 10, 64)
			total += n
		}
	}
	return total
}
