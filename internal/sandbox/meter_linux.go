package sandbox

import (
	"io/fs"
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
	root   string
	limits limits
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
	stored := m.temporary() + uint64(m.unnamed(processes, true)) //nolint:gosec // a size
	total := stored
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
func (m meter) filled(layers string) string {
	if m.limits.overfills(layers, m.unnamed(m.processes(), false)) {
		return KilledDisk
	}
	return ""
}

// temporary is the size of the private folders, which share one file system.
func (m meter) temporary() uint64 {
	var stat unix.Statfs_t
	if unix.Statfs(m.root+"/dev/shm", &stat) != nil {
		return 0
	}
	return (stat.Blocks - stat.Bfree) * uint64(stat.Bsize) //nolint:gosec // a size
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
