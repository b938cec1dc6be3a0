package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// readUpper lists the changes in one folder of an overlay's upper layer. existed says that the
// command saw a folder there before it ran, and replaced that it has since made one above anew.
func (c *changes) readUpper(dir string, existed, replaced bool) error {
	entries, err := os.ReadDir(filepath.Join(c.staged, dir))
	if err != nil {
		return err
	}
	replaced = replaced || opaque(filepath.Join(c.staged, dir))
	present := map[string]bool{}
	for _, entry := range entries {
		present[entry.Name()] = true
		path := filepath.Join(dir, entry.Name())
		now, err := entry.Info()
		if err != nil {
			return err
		}
		// The overlay marks a deletion with a device.
		if !listable(now) {
			if existed {
				c.remove(path)
			}
			continue
		}
		var was fs.FileInfo
		if existed {
			was = c.original(path)
		}
		if err := c.put(path, now, was); err != nil {
			return err
		}
		wasFolder := was != nil && was.IsDir()
		if now.IsDir() {
			if err := c.readUpper(path, wasFolder, replaced); err != nil {
				return err
			}
		} else if wasFolder {
			c.empty(path, nil)
		}
	}
	if existed && replaced {
		c.empty(dir, present)
	}
	return nil
}

// opaque reports whether a folder of the upper layer took the place of the one below it.
func opaque(dir string) bool {
	var value [1]byte
	n, err := unix.Lgetxattr(dir, "user.overlay.opaque", value[:])
	return err == nil && n == 1 && value[0] == 'y'
}
