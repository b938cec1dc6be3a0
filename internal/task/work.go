package task

import "github.com/rein-harness/rein/internal/event"

// Work is where a task stands in its workspace. Its slices are replaced, never changed.
type Work struct {
	// Holding is set while the task has the tree to itself.
	Holding bool `json:"holding,omitzero"`
	// Changes are the files that differ from the checkpoint, by path and with no diffs.
	Changes []event.Change `json:"changes,omitempty"`
	// Gates are the results of the latest round of quality gates.
	Gates []event.Gate `json:"gates,omitempty"`
}

// Risks lists what a person should know before relying on the task's work.
func (t *Task) Risks() []string { return nil }
