package task

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/event"
)

// Work is where a task stands in its workspace. Its slices are replaced, never changed.
type Work struct {
	// Taken is set from when the tree is asked for until it is released, and Holding once it has been granted.
	Taken   bool `json:"taken,omitzero"`
	Holding bool `json:"holding,omitzero"`
	// Opened is set once the task has had a checkpoint.
	Opened bool `json:"opened,omitzero"`
	// Changes are the files that differ from the checkpoint, by path and with no diffs.
	Changes []event.Change `json:"changes,omitempty"`
	// Gates are the results of the latest round of quality gates, which began after GatedAt turns.
	Gates   []event.Gate `json:"gates,omitempty"`
	GatedAt int          `json:"gated_at,omitzero"`
	// Dirty says that files have changed since that round.
	Dirty bool `json:"dirty,omitzero"`
	// Warned says that an answer has been turned back for a red gate, and no file has changed since.
	Warned bool `json:"warned,omitzero"`
	// Rollback is the latest rollback, until the task changes files again.
	Rollback *Rollback `json:"rollback,omitzero"`
	// Undone counts the task's first closed actions, whose changes have been rolled back.
	Undone int `json:"undone,omitzero"`
	// Notices are the latest things that happened to the tree, and that the task did not do.
	Notices []string `json:"notices,omitempty"`
}

// Rollback is what came of putting a task's files back.
type Rollback struct {
	Restored []string `json:"restored,omitempty"`
	// Trouble says why some were not.
	Trouble string `json:"trouble,omitempty"`
}

const maxNotices = 10

// Exclusive reports whether the task works on a tree that it must have to itself.
func (t *Task) Exclusive() bool { return t.Workspace != nil && t.Workspace.Exclusive }

// Tending reports whether one of the harness's own actions on the workspace is open. Nothing else starts meanwhile.
func (t *Task) Tending() bool {
	return t.Exclusive() && slices.ContainsFunc(t.Open, func(a *Action) bool { return a.Purpose == event.ForWorkspace })
}

// Unjudged reports whether the task has changed files that its gates have not seen.
func (t *Task) Unjudged() bool { return t.Work.Dirty && t.Workspace.Gated }

// Red lists the gates that failed in the latest round.
func (w Work) Red() []event.Gate {
	return slices.DeleteFunc(slices.Clone(w.Gates), func(g event.Gate) bool { return g.Passed })
}

// Green reports whether the gates have passed on the files as they are.
func (w Work) Green() bool { return len(w.Gates) > 0 && !w.Dirty && len(w.Red()) == 0 }

// Evidence tells a model how the latest round of gates went.
func (w Work) Evidence() string {
	var parts []string
	for _, g := range w.Red() {
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("The quality gate `%s` failed: %s.\n%s", g.Command, g.Reason, g.Output)))
	}
	if parts == nil {
		return "The quality gates pass."
	}
	return strings.Join(parts, "\n\n")
}

// beginChore folds the proposal of one of the harness's own actions on the workspace.
func (t *Task) beginChore(tool string) {
	switch w := &t.Work; {
	case tool == event.OpenTool:
		w.Taken = true
	case tool == event.GateTool && !t.Tending():
		w.Gates, w.GatedAt, w.Dirty = nil, t.Spend.Turns, false
	}
}

// endChore folds its end, once it has left Open.
func (t *Task) endChore(a *Action) {
	w, ok := &t.Work, a.Status() == event.OK
	if a.Tool == event.GateTool {
		gate := event.Gate{OnFail: event.OnFailRollback, Reason: a.Reason()}
		if a.Check != nil && a.Check.Gate != nil {
			gate = *a.Check.Gate
		}
		gate.Action = a.ID
		// An answer gets the evidence as the reason of its denial.
		if w.Gates = append(slices.Clip(w.Gates), gate); len(t.Open) == 0 {
			t.remark(w.Evidence())
		}
		return
	}
	var before []event.Change
	var notice string
	if ok {
		before, w.Changes, notice = w.Changes, merge(nil, a.Outcome.Changes), a.Outcome.Notice
	}
	switch a.Tool {
	case event.OpenTool:
		if w.Holding = ok; ok {
			w.Opened, w.Gates, w.Dirty, w.Warned, w.Rollback = true, nil, len(w.Changes) > 0, false, nil
			w.notice(notice)
			t.remark(notice)
		} else if t.Stop == nil {
			t.Stop = Escalate(event.CodeWorkspace, "The workspace cannot be used. %s", a.Reason())
		}
	case event.RollbackTool:
		if !ok {
			w.Rollback = &Rollback{Trouble: "The files could not be put back. " + a.Reason()}
			return
		}
		w.Rollback, w.Undone = &Rollback{Trouble: notice}, len(t.Done)
		for _, c := range before {
			if !w.Changed(c.Path) {
				w.Rollback.Restored = append(w.Rollback.Restored, c.Path)
			}
		}
		t.remark(strings.TrimSpace("The task ended without green quality gates, so your changes were rolled back. " + notice))
	case event.ReleaseTool:
		// A notice says that the journal could not be read, so the log's own list is the better one.
		if w.Taken, w.Holding = false, false; notice != "" {
			w.Changes = before
			w.notice(notice)
		}
	}
}

// worked folds what a tool did to the workspace.
func (t *Task) worked(d *event.Executed) {
	w := &t.Work
	if w.notice(d.Notice); len(d.Changes) > 0 && t.Workspace != nil {
		w.Changes, w.Dirty, w.Warned, w.Rollback = merge(w.Changes, d.Changes), true, false, nil
	}
}

func (t *Task) remark(text string) {
	if text != "" && t.Outside == "" {
		t.Remarks = append(t.Remarks, Note{After: len(t.Turns), Text: text})
	}
}

func (w *Work) notice(text string) {
	if text != "" {
		w.Notices = append(slices.Clip(w.Notices[max(0, len(w.Notices)-maxNotices+1):]), text)
	}
}

func byPath(c event.Change, path string) int { return strings.Compare(c.Path, path) }

// Changed reports whether a file differs from the checkpoint.
func (w Work) Changed(path string) bool {
	_, found := slices.BinarySearchFunc(w.Changes, path, byPath)
	return found
}

func merge(all, more []event.Change) []event.Change {
	all = slices.Clone(all)
	for _, c := range more {
		i, found := slices.BinarySearchFunc(all, c.Path, byPath)
		if found {
			all = slices.Delete(all, i, i+1)
		}
		if c.Kind != event.FileRestored {
			all = slices.Insert(all, i, event.Change{Path: c.Path, Kind: c.Kind})
		}
	}
	return all
}
