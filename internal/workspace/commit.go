package workspace

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"
)

// flushers is how many files are written at once. The file system commits their flushes together.
const flushers = 32

// commit is the only way that the user's tree is changed: back up the originals, record the intent
// with its outcome, apply it, and record that. It returns the outcome, amended if a step failed.
func (c *checkpoint) commit(in intent) (*Outcome, error) {
	if len(in.Steps) == 0 {
		return in.Outcome, nil
	}
	if !c.held() {
		return nil, errNotHeld
	}
	in.Steps = c.arrange(in.Steps)
	if !in.Restores {
		if err := c.stage(in.Steps); err != nil {
			return nil, err
		}
	}
	c.store.between()
	if err := c.append(record{Intent: &in}); err != nil {
		return nil, err
	}
	c.store.between()
	if err := c.finish(false); err != nil {
		return nil, err
	}
	return c.outcomes[in.Action], nil
}

// arrange adds the folders that steps need, and orders all so that nothing is deleted before what
// may replace it has been written, unless it is in the way.
func (c *checkpoint) arrange(steps []step) []step {
	var made, removed []step
	making := map[string]kind{}
	for _, s := range steps {
		if s.Before.Kind != absent && (s.After.Kind == absent || (s.Before.Kind == folder) != (s.After.Kind == folder)) {
			removed = append(removed, step{Path: s.Path, Before: s.Before, Counted: s.Counted})
			s.Before = version{}
		}
		if s.After.Kind != absent {
			made, making[string(s.Path)] = append(made, s), s.After.Kind
		}
	}
	for _, s := range made {
		for above := path.Dir(string(s.Path)); above != "." && making[above] == absent; above = path.Dir(above) {
			making[above] = folder
			if v, err := c.look(above); err == nil && v.Kind != folder {
				made = append(made, step{Path: filename(above), After: version{Kind: folder}})
			}
		}
	}
	slices.SortFunc(made, func(a, b step) int {
		return cmp.Or(compareBools(a.After.holdsData(), b.After.holdsData()), cmp.Compare(a.Path, b.Path))
	})
	slices.SortFunc(removed, func(a, b step) int {
		return cmp.Or(compareBools(a.onlyFolder(), b.onlyFolder()), cmp.Compare(b.Path, a.Path))
	})
	var first, last []step
	for _, s := range removed {
		inTheWay := making[string(s.Path)] != absent
		for above := path.Dir(string(s.Path)); above != "."; above = path.Dir(above) {
			inTheWay = inTheWay || making[above] == regular || making[above] == link
		}
		if inTheWay {
			first = append(first, s)
		} else {
			last = append(last, s)
		}
	}
	return slices.Concat(first, made, last)
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// stage puts the originals and the new content into the journal's folder, durably.
func (c *checkpoint) stage(steps []step) error {
	originals, staged := filepath.Join(c.dir, originalsFolder), filepath.Join(c.dir, stagedFolder)
	if err := errors.Join(os.MkdirAll(originals, 0o700), os.MkdirAll(staged, 0o700)); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(flushers)
	stored := map[string]bool{}
	store := func(dir string, s step, sum string, from source) {
		if name := filepath.Join(dir, sum); !stored[name] {
			stored[name] = true
			group.Go(func() error {
				err := storeBlob(name, sum, from)
				if errors.Is(err, errChanged) {
					return failed("%s changed just as it was to be written, so nothing was changed. Read it again.", s.Path)
				}
				return err
			})
		}
	}
	for _, s := range steps {
		if name := string(s.Path); s.Before.holdsData() && c.original(name, s.Before).same(s.Before) {
			store(originals, s, s.Before.Sum, c.from(name))
		}
		if s.After.holdsData() {
			store(staged, s, s.After.Sum, s.content)
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return errors.Join(syncFile(os.Open(originals)), syncFile(os.Open(staged)), syncFile(os.Open(c.dir))) //nolint:gosec // the store's own
}

var errChanged = errors.New("something else is there now")

func storeBlob(name, sum string, from source) error {
	if _, err := os.Lstat(name); err == nil {
		return nil
	}
	f, err := renameio.NewPendingFile(name, renameio.WithTempDir(filepath.Dir(name)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = f.Cleanup() }()
	if err := from.copyTo(f, sum); err != nil {
		return err
	}
	return f.CloseAtomicallyReplace()
}

// copyTo returns errChanged if the content is not the one expected.
func (from source) copyTo(w io.Writer, sum string) error {
	v, err := from(w)
	if err == nil && v.Sum != sum {
		return errChanged
	}
	return err
}

// sentences joins those that are not empty.
func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), " ")
}
