package workspace

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

type kind string

const (
	absent  kind = ""
	regular kind = "file"
	link    kind = "link"
	folder  kind = "folder"
	special kind = "special" // a pipe, a socket or a device
)

// modeBits are the parts of a mode that chmod sets.
const modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// umask can only be read by setting it, so that is done before any file is made.
var umask = func() fs.FileMode {
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	return fs.FileMode(mask)
}()

// version is what stands at a path at one time.
type version struct {
	Kind kind        `json:"kind,omitempty"`
	Mode fs.FileMode `json:"mode,omitzero"`
	// Sum is the SHA-256 of a file's content, or of a link's target.
	Sum string `json:"sum,omitempty"`
	// Owner is the user and the group, or empty for whoever runs Rein.
	Owner []int `json:"owner,omitempty"`
}

func (v version) same(w version) bool {
	return v.Kind == w.Kind && v.Sum == w.Sum && (v.Kind != regular || v.Mode == w.Mode)
}

// holdsData reports whether there is something to back up, and to count.
func (v version) holdsData() bool { return v.Kind == regular || v.Kind == link }

func describe(info fs.FileInfo) version {
	stat := info.Sys().(*syscall.Stat_t)
	v := version{Kind: special, Mode: info.Mode() & modeBits, Owner: []int{int(stat.Uid), int(stat.Gid)}}
	switch info.Mode().Type() {
	case 0:
		v.Kind = regular
	case fs.ModeSymlink:
		v.Kind = link
	case fs.ModeDir:
		v.Kind = folder
	}
	return v
}

func sumOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// source gives a file's content, or a link's target, to a writer.
type source func(io.Writer) (version, error)

func fromBytes(data []byte) source {
	return func(w io.Writer) (version, error) {
		_, err := w.Write(data)
		return version{Kind: regular, Sum: sumOf(data)}, err
	}
}

// fromFile reads a file of Rein's own: a backup, or what a command left in its private view.
func fromFile(name string) source {
	return func(w io.Writer) (version, error) {
		dir, err := os.OpenRoot(path.Dir(name))
		if err != nil {
			return version{}, err
		}
		defer func() { _ = dir.Close() }()
		return copyOut(dir, path.Base(name), w)
	}
}

var errTooLarge = errors.New("too large")

// read returns the content, or errTooLarge.
func (from source) read(limit int) ([]byte, version, error) {
	b := &bounded{room: limit}
	v, err := from(b)
	return b.data.Bytes(), v, err
}

type bounded struct {
	data bytes.Buffer
	room int
}

func (b *bounded) Write(p []byte) (int, error) {
	if b.room -= len(p); b.room < 0 {
		return 0, errTooLarge
	}
	return b.data.Write(p)
}

// disk is the user's tree. Its methods take paths as they are, and follow no link.
type disk struct{ root *os.Root }

// enter opens a folder. One that lies behind a link does not exist.
func (d disk) enter(name string) (*os.Root, error) {
	dir, err := d.root.OpenRoot(".")
	for part := range strings.SplitSeq(name, "/") {
		if err != nil || part == "." {
			break
		}
		above := dir
		var info fs.FileInfo
		if info, err = above.Lstat(part); err == nil && !info.IsDir() {
			err = &fs.PathError{Op: "open", Path: name, Err: syscall.ENOENT}
		} else if err == nil {
			dir, err = above.OpenRoot(part)
		}
		_ = above.Close()
	}
	return dir, err
}

func (d disk) from(name string) source {
	return func(w io.Writer) (version, error) {
		dir, err := d.enter(path.Dir(name))
		if err != nil {
			return version{}, ignoreAbsent(err)
		}
		defer func() { _ = dir.Close() }()
		return copyOut(dir, path.Base(name), w)
	}
}

func (d disk) look(name string) (version, error) { return d.from(name)(io.Discard) }

func copyOut(dir *os.Root, name string, w io.Writer) (version, error) {
	info, err := dir.Lstat(name)
	if err != nil {
		return version{}, ignoreAbsent(err)
	}
	v, hash := describe(info), sha256.New()
	w = io.MultiWriter(w, hash)
	switch v.Kind {
	case link:
		var target string
		if target, err = dir.Readlink(name); err == nil {
			_, err = io.WriteString(w, target)
		}
	case regular:
		var f *os.File
		// The file may have become a pipe since, and opening that would wait for a writer.
		if f, err = dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
			_, err = io.CopyBuffer(w, struct{ io.Reader }{f}, make([]byte, min(info.Size()+512, 256<<10)))
			_ = f.Close()
		}
	default:
		return v, nil
	}
	v.Sum = hex.EncodeToString(hash.Sum(nil))
	return v, err
}
