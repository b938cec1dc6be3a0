package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/sandbox"
)

// retention is how long the store keeps what no task holds.
const retention = 30 * 24 * time.Hour

const journalGone = "The task's checkpoint is gone, so a new one starts here, and earlier changes cannot be rolled back."

// checkpoint is a task's journal and its tree, for as long as the journal is locked.
type checkpoint struct {
	*Tree
	*journal
	disk
}

// locked runs one operation on the journal, after finishing any commit that a crash interrupted.
// It returns errNoJournal if there is none.
func (t *Tree) locked(ctx context.Context, do func(*checkpoint) error) error {
	dir := t.own(journalsFolder)
	lock, err := lockFolder(ctx, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return errNoJournal
	} else if err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	c := &checkpoint{Tree: t}
	if c.disk, err = t.openDisk(); err != nil {
		return err
	}
	defer func() { _ = c.root.Close() }()
	earlier, _ := t.store.folded.Get(dir)
	if c.journal, err = readJournal(dir, earlier); err != nil {
		return err
	} else if c.Root != t.place.Root {
		return errNoJournal
	}
	defer func() { t.store.folded.Add(dir, c.journal) }()
	if c.pending != nil {
		if err := c.finish(true); err != nil {
			return err
		}
	}
	return do(c)
}

func (t *Tree) openDisk() (disk, error) {
	root, err := os.OpenRoot(t.place.Root)
	if err != nil {
		return disk{}, &refusal{Outcome{
			Status: event.Failed, Code: event.CodeWorkspace, Reason: "The workspace " + t.place.Root + " cannot be opened: " + cause(err) + ".",
		}}
	}
	return disk{root}, nil
}

// Open starts the task's checkpoint, or checks the one that it has. It is safe to repeat.
func (t *Tree) Open(ctx context.Context) (*Outcome, error) { return settle(t.open(ctx, false)) }

// Resume is Open for a task that has been opened before, and so should find a checkpoint.
func (t *Tree) Resume(ctx context.Context) (*Outcome, error) { return settle(t.open(ctx, true)) }

func (t *Tree) open(ctx context.Context, resumed bool) (*Outcome, error) {
	outcome := &Outcome{Status: event.OK}
	if err := t.usable(ctx); err != nil {
		return nil, err
	}
	t.store.sweep(time.Now())
	if !t.place.Exclusive {
		return outcome, nil
	}
	head, unknown := t.repository(ctx).head(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	err := t.locked(ctx, func(c *checkpoint) (err error) {
		if outcome.Notice, err = c.drift(true); err != nil || c.Head == head || unknown != nil {
			outcome.Changes = c.changes()
			return err
		}
		stale, err := c.restart(head)
		outcome.Notice = sentences(stale, outcome.Notice)
		return err
	})
	if errors.Is(err, errNoJournal) {
		if _, damaged := os.Stat(filepath.Join(t.own(journalsFolder), logFile)); resumed || damaged == nil {
			outcome.Notice = journalGone
		}
		err = t.begin(head)
	}
	return outcome, err
}

func (t *Tree) usable(ctx context.Context) error {
	d, err := t.openDisk()
	if err != nil {
		return err
	}
	_ = d.root.Close()
	for _, secret := range t.store.secret {
		if within(t.place.Root, secret) {
			err = errors.New("it lies in Rein's own folder " + secret)
		}
	}
	if err == nil && len(t.spec.Gates) > 0 {
		err = sandbox.Check(ctx)
	}
	if err != nil && ctx.Err() == nil {
		return &refusal{Outcome{Status: event.Failed, Code: event.CodeWorkspace, Reason: "The workspace cannot be used: " + err.Error() + "."}}
	}
	return ctx.Err()
}

func (t *Tree) begin(head string) error {
	if err := ignoreAbsent(os.Remove(t.own(receiptsFolder))); err != nil {
		return err
	}
	return save(filepath.Join(t.own(journalsFolder), logFile), header{Format: format, ID: rand.Text(), Root: t.place.Root, Head: head})
}

// restart replaces a checkpoint that was made on another commit, and says so. What the model saw carries over.
func (c *checkpoint) restart(head string) (string, error) {
	const stale = "The task's checkpoint is stale, since HEAD has moved. A new one starts here, and earlier changes will not be rolled back."
	notice := stale
	for _, change := range c.changes() {
		if kept, err := c.keepBackup(change.Path); err != nil {
			return "", err
		} else if kept != "" {
			notice = stale + " Their originals are in " + c.own(keptFolder) + "."
		}
	}
	known, noticed := map[filename]version{}, map[filename]version{}
	for name, s := range c.seen {
		known[filename(name)], noticed[filename(name)] = s.known, s.noticed
	}
	if err := c.begin(head); err != nil {
		return "", err
	}
	fresh, err := readJournal(c.dir, nil)
	if err != nil {
		return "", err
	}
	c.journal = fresh
	return notice, c.append(record{Seen: known, Noticed: noticed})
}

// Release gives the tree up, and lists what the task leaves changed. It is safe to repeat. With
// keep the journal stays, since the task may be resumed.
func (t *Tree) Release(ctx context.Context, keep bool) (*Outcome, error) {
	outcome := &Outcome{Status: event.OK}
	if !t.place.Exclusive {
		return outcome, nil
	}
	err := t.locked(ctx, func(c *checkpoint) error {
		if outcome.Changes = c.changes(); keep {
			return os.Chtimes(c.dir, time.Time{}, time.Now())
		} else if len(outcome.Changes) > 0 {
			// A repeat finds no journal, and must give the same list.
			if err := save(t.own(receiptsFolder), outcome); err != nil {
				return err
			}
		}
		return errors.Join(os.Remove(filepath.Join(c.dir, logFile)), os.RemoveAll(c.dir))
	})
	t.store.folded.Remove(t.own(journalsFolder))
	if errors.Is(err, errNoJournal) {
		err = ignoreAbsent(load(t.own(receiptsFolder), outcome))
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil { // no trouble with one task's journal may keep the tree from the others
		outcome.Notice = "The checkpoint in " + t.own(journalsFolder) + " could not be closed, so the list of changed files may be incomplete: " + strings.TrimSuffix(err.Error(), ".") + "."
	}
	return outcome, t.letGo(ctx)
}

// sweep removes, at most once an hour, what has not been used for long and belongs to no task that holds a tree.
func (s *Store) sweep(now time.Time) {
	s.mu.Lock()
	due := now.Sub(s.swept) > time.Hour
	if due {
		s.swept = now
	}
	s.mu.Unlock()
	if !due {
		return
	}
	owners, err := s.owners()
	if ignoreAbsent(err) != nil {
		return
	}
	live := map[string]bool{}
	for _, o := range owners {
		live[s.path(journalsFolder, o.Key.Tenant, o.Key.Task)], live[s.path(sandboxFolder, o.Root)] = true, true
	}
	for _, part := range []string{journalsFolder, receiptsFolder, sandboxFolder} {
		entries, _ := os.ReadDir(filepath.Join(s.dir, part)) // what cannot be removed now is tried again
		for _, entry := range entries {
			name := filepath.Join(s.dir, part, entry.Name())
			if info, err := entry.Info(); err == nil && !live[name] && now.Sub(info.ModTime()) > retention {
				_ = os.RemoveAll(name)
			}
		}
	}
}
