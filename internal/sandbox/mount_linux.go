package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

func folder(path string) error { return os.MkdirAll(path, 0o755) } //nolint:gosec // inside the run's private folder

func folderLike(path, model string) error {
	info, err := os.Stat(model)
	if err != nil {
		return err
	}
	return errors.Join(folder(path), os.Chmod(path, info.Mode()))
}

func file(path, content string) error {
	return errors.Join(folder(filepath.Dir(path)), os.WriteFile(path, []byte(content), 0o644)) //nolint:gosec // as above
}

func tmpfs(at, options string) error {
	return errors.Join(folder(at), os.NewSyscallError("mount tmpfs", unix.Mount("tmpfs", at, "tmpfs", harmless, "mode=755"+options)))
}

// bind shows from at at, which it makes if need be.
func bind(from, at string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	if _, err = os.Lstat(at); err != nil && info.IsDir() {
		err = folder(at)
	} else if err != nil {
		err = file(at, "")
	}
	if err != nil {
		return err
	}
	return unix.Mount(from, at, "", unix.MS_BIND|unix.MS_REC, "")
}

func readOnly(at string, flags uint) error {
	attributes := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV}
	return os.NewSyscallError("mount_setattr", unix.MountSetattr(unix.AT_FDCWD, at, flags, attributes))
}

// overlay mounts some layers, the top one first. Writes go to upper, which it makes; with none, it is read-only.
func overlay(at, upper string, layers ...string) error {
	// Descriptors stand for the layers, since options give a meaning to commas and colons.
	var lower []string
	for _, layer := range layers {
		fd, err := unix.Open(layer, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd) //nolint:errcheck // only a name
		lower = append(lower, fmt.Sprintf("/proc/self/fd/%d", fd))
	}
	options := "userxattr,lowerdir=" + strings.Join(lower, ":")
	if upper != "" {
		work := filepath.Join(workDir, filepath.Base(upper))
		if err := errors.Join(folderLike(upper, layers[len(layers)-1]), folder(work)); err != nil {
			return err
		}
		// Without volatile, the end of every command would flush the whole disk.
		options += ",volatile,upperdir=" + upper + ",workdir=" + work
	}
	if err := folder(at); err != nil {
		return err
	}
	if err := unix.Mount("overlay", at, "overlay", harmless, options); err != nil {
		return fmt.Errorf("overlay: %w (the folder must have no other file system mounted inside it, "+
			"and Rein's data folder must be on a local disk such as ext4, XFS or Btrfs)", err)
	}
	return nil
}
