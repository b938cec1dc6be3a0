package workspace

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rein-harness/rein/internal/event"
)

// coarsestClock is the longest time in which two writes can leave a file the same timestamps.
const coarsestClock = 2 * time.Second

type stamp struct {
	inode             uint64
	size              int64
	modified, changed unix.Timespec
}

type stamped struct {
	stamp   stamp
	version version
}

func (t *Tree) stamp(name string) (stamp, error) {
	var stat unix.Stat_t
	err := unix.Lstat(filepath.Join(t.place.Root, name), &stat)
	return stamp{stat.Ino, stat.Size, stat.Mtim, stat.Ctim}, err
}

func (s stamp) since(t time.Time) bool { return !time.Unix(s.changed.Unix()).Before(t) }

// glance is look without reading a file again that has not been touched. Nothing is written on its word.
func (c *checkpoint) glance(name string) version {
	now, err := c.stamp(name)
	if earlier, ok := c.stamps[name]; ok && err == nil && earlier.stamp == now {
		return earlier.version
	}
	settled := err == nil && !now.since(time.Now().Add(-coarsestClock))
	v, err := c.look(name)
	if err != nil {
		return version{Kind: special}
	} else if settled {
		c.stamps[name] = stamped{now, v}
	}
	return v
}

// drift tells of the files that others have changed since the model last saw them. It tells of
// each change once, unless again is set.
func (c *checkpoint) drift(again bool) (string, error) {
	var names []string
	noticed := map[filename]version{}
	for name, s := range c.seen {
		now := c.glance(name)
		if !now.same(s.noticed) {
			noticed[filename(name)] = now
		}
		if !now.same(s.known) && (again || !now.same(s.noticed)) {
			names = append(names, name)
		}
	}
	if len(noticed) > 0 {
		if err := c.append(record{Noticed: noticed}); err != nil {
			return "", err
		}
	}
	if len(names) == 0 {
		return "", nil
	}
	slices.Sort(names)
	return "Changed by someone else since the task last read or wrote it: " + some(names) + ". Read it again before you rely on it.", nil
}

// changes lists the counted files that the task has made differ from the checkpoint.
func (c *checkpoint) changes() (all []event.Change) {
	for name, e := range c.entries {
		if e.counted && !e.written.same(e.original) {
			if how := standing(e.original, c.glance(name)); how != event.FileRestored {
				all = append(all, event.Change{Path: name, Kind: how})
			}
		}
	}
	slices.SortFunc(all, func(a, b event.Change) int { return strings.Compare(a.Path, b.Path) })
	return all
}

func standing(original, now version) event.ChangeKind {
	switch {
	case now.same(original) || !original.holdsData() && !now.holdsData():
		return event.FileRestored
	case !original.holdsData():
		return event.FileAdded
	case !now.holdsData():
		return event.FileDeleted
	}
	return event.FileModified
}

// standingAfter says how a step would leave its file against the checkpoint.
func (c *checkpoint) standingAfter(s step) event.ChangeKind {
	return standing(c.original(string(s.Path), s.Before), s.After)
}

// count returns why steps would leave too many files changed, or nil.
func (c *checkpoint) count(steps []step) error {
	changed := map[string]bool{}
	for _, change := range c.changes() {
		changed[change.Path] = true
	}
	before := len(changed)
	for _, s := range steps {
		if delete(changed, string(s.Path)); s.Counted && c.standingAfter(s) != event.FileRestored {
			changed[string(s.Path)] = true
		}
	}
	if len(changed) <= before {
		return nil
	}
	return c.scope.Count(len(changed))
}

// some lists the first few of many.
func some(all []string) string {
	const shown = 20
	var first []string
	for _, item := range all[:min(len(all), shown)] {
		first = append(first, event.Cut(item, 1024))
	}
	if len(all) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(first, ", "), len(all)-shown)
	}
	return strings.Join(first, ", ")
}
