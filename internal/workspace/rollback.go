package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/rein-harness/rein/internal/event"
)

// Rollback puts back every file that the task changed, but for those that someone else changed
// after it. It is safe to repeat.
func (t *Tree) Rollback(ctx context.Context) (*Outcome, error) {
	outcome := &Outcome{Status: event.OK}
	if !t.place.Exclusive {
		return outcome, nil
	}
	err := t.locked(ctx, func(c *checkpoint) error {
		var steps []step
		for name, e := range c.entries {
			if now, err := c.look(name); err == nil && now.same(e.written) && !now.same(e.original) {
				steps = append(steps, step{Path: filename(name), Before: now, After: e.original})
			}
		}
		if _, err := c.commit(intent{Steps: steps, Restores: true}); err != nil {
			return err
		}
		return c.account(outcome)
	})
	if errors.Is(err, errNoJournal) {
		err = failed("The task's checkpoint is gone, so nothing was rolled back.")
	}
	return settle(outcome, err)
}

// account says what a rollback has left changed, and where the originals are.
func (c *checkpoint) account(outcome *Outcome) error {
	var others, stuck []string
	for _, name := range slices.Sorted(maps.Keys(c.entries)) {
		e := c.entries[name]
		if e.written.same(e.original) || !e.original.holdsData() && !e.written.holdsData() {
			continue
		}
		now, unread := c.look(name)
		if unread == nil && now.same(e.original) {
			continue
		}
		kept, err := c.keepBackup(name)
		if err != nil {
			return err
		} else if kept != "" {
			name = fmt.Sprintf("%s (its original is %s)", name, kept)
		}
		if unread == nil && !now.same(e.written) {
			others = append(others, name)
		} else {
			stuck = append(stuck, name)
		}
	}
	if outcome.Changes = c.changes(); len(others) > 0 {
		outcome.Notice = "Not rolled back, since someone else changed it after the task did: " + some(others) + "."
	}
	if len(stuck) > 0 {
		outcome.Status, outcome.Reason = event.Failed, "Could not roll back "+some(stuck)+"."
	}
	return nil
}

// keepBackup copies a file's original to where it outlives the journal. It returns that path, or
// nothing if there is no original to keep.
func (c *checkpoint) keepBackup(name string) (string, error) {
	original := c.entries[name].original
	if !original.holdsData() {
		return "", nil
	}
	// The sum keeps this original apart from one that an earlier rollback of the task left.
	kept := filepath.Join(c.own(keptFolder), original.Sum[:8], name)
	if err := os.MkdirAll(filepath.Dir(kept), 0o700); err != nil {
		return "", err
	}
	err := storeBlob(kept, original.Sum, c.backup(original))
	if errors.Is(err, errChanged) { // the backup itself is lost
		return "", nil
	}
	return kept, errors.Join(err, syncFile(os.Open(filepath.Dir(kept))))
}
