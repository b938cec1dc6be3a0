package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// The folders of a run's scratch.
const (
	stageDir  = "stage"  // in memory, and only inside the sandbox
	layersDir = "layers" // the upper layers of overlays
	workDir   = "work"   // what overlays need besides
	upperDir  = layersDir + "/workspace"
	cacheDir  = layersDir + "/go-build"
)

// builder makes the sandbox's file system. It runs in the child, whose folder is the run's scratch.
type builder struct {
	*plan
	// made counts the folders that it has named.
	made int
	// sealed become read-only once everything is mounted in them.
	sealed []string
}

const (
	newRoot   = stageDir + "/root"
	memoryDir = stageDir + "/memory"
	emptyDir  = stageDir + "/empty"
	emptyFile = stageDir + "/nothing"
	harmless  = unix.MS_NOSUID | unix.MS_NODEV
)

// enter builds the file system, and leaves the machine's behind.
func (p *plan) enter() error {
	b := &builder{plan: p}
	if err := b.prepare(); err != nil {
		return err
	}
	for _, m := range p.Mounts {
		if err := b.mount(m); err != nil {
			return fmt.Errorf("mount %s: %w", m.At, err)
		}
	}
	for _, dir := range b.sealed {
		if err := readOnly(dir, 0); err != nil {
			return err
		}
	}
	if err := os.Chdir(newRoot); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("change the root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("leave the old root: %w", err)
	}
	return os.Chdir(p.Dir)
}

func (b *builder) prepare() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make the mounts private: %w", err)
	}
	// The size only stops what the watch on memory is too slow for.
	size := fmt.Sprintf(",size=%d,nr_inodes=%d", b.Memory+b.Memory/8, b.Files)
	if err := errors.Join(tmpfs(stageDir, ""), b.sealedTmpfs(newRoot), tmpfs(memoryDir, size), folder(emptyDir), file(emptyFile, "")); err != nil {
		return err
	}
	if err := b.proc(); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	if err := devices(); err != nil {
		return fmt.Errorf("mount /dev: %w", err)
	}
	return nil
}

// proc is read-only, because the kernel lets root change its settings there with no capability.
func (b *builder) proc() error {
	const proc = newRoot + "/proc"
	if err := errors.Join(folder(proc), unix.Mount("proc", proc, "proc", harmless|unix.MS_NOEXEC, "")); err != nil {
		return err
	}
	// In a user namespace of its own, a command could mount memory that nothing counts. This setting is the sandbox's alone.
	if err := os.WriteFile(proc+"/sys/user/max_user_namespaces", []byte("0"), 0); err != nil {
		return err
	}
	for _, path := range glob(proc, "cmdline keys key-users kallsyms kpage* timer_list sched_debug slabinfo vmallocinfo") {
		if err := b.cover(path); err != nil {
			return err
		}
	}
	b.sealed = append(b.sealed, proc)
	return nil
}

func devices() error {
	const dev = newRoot + "/dev/"
	err := errors.Join(folder(dev+"pts"), unix.Mount("devpts", dev+"pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,max=256"))
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		// A read-only mount lets a device be written, and keeps root from changing its mode.
		err = errors.Join(err, bind("/dev/"+name, dev+name), unix.MountSetattr(unix.AT_FDCWD, dev+name, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
	}
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2",
	} {
		err = errors.Join(err, os.Symlink(target, dev+name))
	}
	return err
}

func (b *builder) mount(m mount) error {
	at := newRoot + m.At
	switch m.Kind {
	case private:
		dir := b.name(memoryDir)
		if err := folder(dir); err != nil {
			return err
		}
		return bind(dir, at)
	case link:
		if err := errors.Join(folder(filepath.Dir(at)), os.Symlink(m.From, at)); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return nil
	case written:
		return file(at, m.From)
	case shown, view:
		if err := bind(m.From, at); err != nil {
			return err
		}
		return readOnly(at, unix.AT_RECURSIVE)
	case inert:
		return overlay(at, "", emptyDir, m.From)
	case copied:
		if m.At == goCachePath {
			return overlay(at, cacheDir, m.From)
		}
		return overlay(at, b.name(layersDir), m.From)
	case kept:
		return bind(m.From, at)
	case covered:
		return b.cover(at)
	case workspace:
		return b.workspace(at, m.From)
	}
	return fmt.Errorf("unknown kind %d", m.Kind)
}

// workspace mounts root below two layers: one that deletes the hidden paths, and one with a place for .git.
func (b *builder) workspace(at, root string) error {
	holes, places := b.name(stageDir), b.name(stageDir)
	if err := errors.Join(folder(holes), folder(places)); err != nil {
		return err
	}
	for _, path := range b.Hidden {
		if info, err := os.Lstat(filepath.Join(root, filepath.Dir(path))); err == nil && !info.IsDir() ||
			errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
			// A folder that is not there must not appear.
			continue
		}
		if err := mirror(holes, root, filepath.Dir(path)); err != nil {
			return err
		}
		if err := unix.Mknod(filepath.Join(holes, path), unix.S_IFCHR, 0); err != nil {
			return fmt.Errorf("hide %s: %w", path, err)
		}
	}
	for _, m := range b.Mounts {
		if m.At == filepath.Join(root, ".git") {
			if err := folder(filepath.Join(places, ".git")); err != nil {
				return err
			}
		}
	}
	return overlay(at, upperDir, places, holes, root)
}

// mirror makes dir in layer with the modes that it has in root, since an overlay shows those of its top layer.
func mirror(layer, root, dir string) error {
	if _, err := os.Lstat(filepath.Join(layer, dir)); err == nil {
		return nil
	}
	if err := mirror(layer, root, filepath.Dir(dir)); err != nil {
		return err
	}
	return folderLike(filepath.Join(layer, dir), filepath.Join(root, dir))
}

func (b *builder) cover(at string) error {
	info, err := os.Lstat(at)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.IsDir():
		return b.sealedTmpfs(at)
	}
	return errors.Join(unix.Mount(emptyFile, at, "", unix.MS_BIND, ""), readOnly(at, 0))
}

func (b *builder) sealedTmpfs(at string) error {
	b.sealed = append(b.sealed, at)
	return tmpfs(at, "")
}

func (b *builder) name(in string) string {
	b.made++
	return filepath.Join(in, strconv.Itoa(b.made))
}
