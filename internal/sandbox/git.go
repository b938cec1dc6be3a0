package sandbox

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/rein-harness/rein/internal/gitview"
)

// viewGit puts the .git folder that the command sees at target, and reports false if there is none.
func (j *job) viewGit(ctx context.Context, target string) (bool, error) {
	if j.repository == nil {
		return false, nil
	}
	denies, key := j.Denies, j.DeniesKey
	if denies == nil {
		denies, key = func(string) bool { return false }, "nothing"
	}
	// Hidden paths come and go. Only those that Denies does not cover make another rule.
	more := slices.DeleteFunc(j.hidden.tops(), denies)
	if key != "" {
		key = fmt.Sprintf("%q %q", key, more)
	}
	rule := gitview.Rule{Key: key, Denies: func(path string) bool { return j.hidden.covers(path) || denies(path) }}
	return j.repository.View(ctx, rule, filepath.Join(j.State, "git"), target)
}
