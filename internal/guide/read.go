package guide

import (
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/scope"
)

// maxLinks is how many links Linux follows in one path.
const maxLinks = 40

// read returns a file's text, which is empty if it leads to nothing that the agent may read. links are
// the paths that it leads through and to: whoever could write one of them could change the text.
func (w *workspace) read(name string) (text string, links []string, err error) {
	at, rest := ".", strings.Split(name, "/")
	for hops := 0; len(rest) > 0; {
		next, err := scope.Clean("", path.Join(at, rest[0]))
		if rest = rest[1:]; err != nil || next != "." && w.rules.Denied(next) || strings.EqualFold(path.Base(next), ".git") {
			return "", links, nil //nolint:nilerr // it leads out of bounds
		}
		target, err := w.root.Readlink(next)
		if err != nil {
			at = next // no link, or nothing at all
			continue
		}
		if next != name && !slices.Contains(links, next) {
			links = append(links, next)
		}
		inside := true
		if path.IsAbs(target) {
			at = "."
			target, inside = strings.CutPrefix(target, w.root.Name()+"/")
		}
		if hops++; !inside || hops > maxLinks {
			return "", links, nil
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	info, err := w.root.Lstat(at)
	// A file that is missing counts too, or the agent could write the next task's guide. A folder would open all that is in it.
	if at != name && (err != nil || !info.IsDir()) {
		links = append(links, at)
	}
	if err != nil || !info.Mode().IsRegular() {
		return "", links, nil //nolint:nilerr // there is nothing to read
	}
	text, err = w.text(at)
	return strings.TrimSpace(text), links, err
}

// text reads as much of a file as a manifest may have.
func (w *workspace) text(name string) (string, error) {
	f, err := w.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	text, _, err := manifest.ReadText(f, manifest.MaxBytes)
	return strings.ToValidUTF8(text, "\ufffd"), err
}
