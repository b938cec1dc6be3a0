// Package workspace carries out a task's tools and commands in a folder of the user's, and can put
// the folder back as it was. Every change goes through one journaled commit: see commit.go.
package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/scope"
)

// format is the version of the journals and of the owner records.
const format = 1

// The folders of a store.
const (
	ownersFolder   = "owners"   // for each tree that is held, the task that has it
	journalsFolder = "journals" // for each task, its checkpoint
	receiptsFolder = "receipts" // for each task that has ended, what it left changed
	keptFolder     = "kept"     // backups that a rollback could not put back
	sandboxFolder  = "sandbox"  // for each tree, what its commands keep between runs
)

// Store keeps the locks and journals of one data folder. It is safe for concurrent use, and any
// number of processes may share the folder.
type Store struct {
	// Log is told when a task waits for a tree. It may be replaced before the store is used.
	Log *slog.Logger

	dir    string
	secret []string
	// folded spares reading a journal from its start for each action.
	folded *lru.Cache[string, *journal]
	told   *lru.Cache[event.Key, Busy]
	// between is called between the steps of a commit, where a test kills the process.
	between func()

	mu    sync.Mutex
	holds map[event.Key]*hold
	swept time.Time
}

// NewStore returns the store under a data folder. That folder and secret are hidden from tools and commands.
func NewStore(data string, secret ...string) *Store {
	s := &Store{Log: slog.New(slog.DiscardHandler), dir: filepath.Join(realPath(data), "workspaces"), holds: map[event.Key]*hold{}, between: func() {}}
	s.folded, _ = lru.New[string, *journal](64) // fails only for a size below 1
	s.told, _ = lru.New[event.Key, Busy](4096)
	for _, name := range append([]string{data}, secret...) {
		if name != "" {
			s.secret = append(s.secret, realPath(name))
		}
	}
	return s
}

// realPath makes a path absolute, and follows the links in as much of it as exists.
func realPath(name string) string {
	name, _ = filepath.Abs(name) // fails only with no working folder
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	} else if above := filepath.Dir(name); above != name {
		return filepath.Join(realPath(above), filepath.Base(name))
	}
	return name
}

// path names the store's entry for a task or a tree, whatever characters its name holds.
func (s *Store) path(folder string, name ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(name, "\x00")))
	return filepath.Join(s.dir, folder, hex.EncodeToString(sum[:12]))
}

// Tree is one task's access to its workspace.
type Tree struct {
	store *Store
	key   event.Key
	place *event.Workspace
	spec  *manifest.Workspace
	scope *scope.Scope
	// hidden lists the files of Rein's own that lie in the tree.
	hidden []string
}

// Tree returns a task's access to its workspace. Rollback and Release work with a nil spec too.
func (s *Store) Tree(key event.Key, place *event.Workspace, spec *manifest.Workspace) *Tree {
	if spec == nil {
		spec = &manifest.Workspace{}
	}
	var hidden []string
	for _, name := range s.secret {
		if within(name, place.Root) {
			inside, _ := filepath.Rel(place.Root, name) // both are absolute
			hidden = append(hidden, inside)
		}
	}
	for _, trace := range []string{place.Trace, spec.Trace} {
		if trace != "" {
			hidden = append(hidden, trace)
		}
	}
	return &Tree{store: s, key: key, place: place, spec: spec, hidden: hidden, scope: scope.New(spec.Scope, place.Protected, hidden)}
}

func (t *Tree) own(folder string) string { return t.store.path(folder, t.key.Tenant, t.key.Task) }

// within reports whether a clean path is a folder, or lies below it.
func within(name, folder string) bool {
	return name == folder || folder == "." || strings.HasPrefix(name, strings.TrimSuffix(folder, "/")+"/")
}

// Outcome is how an action on a workspace ended.
type Outcome struct {
	// Status is OK, Failed or Denied.
	Status  event.Outcome  `json:"status"`
	Code    string         `json:"code,omitempty"`
	Reason  string         `json:"reason,omitempty"`
	Result  event.JSON     `json:"result,omitzero"`
	Changes []event.Change `json:"changes,omitempty"`
	// Notice is what the model or the user should know besides, such as files that others changed.
	Notice string `json:"notice,omitempty"`
	// Blocked says why a host that a command tried was refused.
	Blocked string `json:"blocked,omitempty"`
	// CutShort says that a command was killed before its end.
	CutShort bool `json:"cut_short,omitzero"`
}

// refusal is an error that is an action's outcome, and no trouble of the harness.
type refusal struct{ outcome Outcome }

func (r *refusal) Error() string { return r.outcome.Reason }

func failed(reason string, args ...any) error {
	return &refusal{Outcome{Status: event.Failed, Reason: fmt.Sprintf(reason, args...)}}
}

func denied(code string, why error) error {
	return &refusal{Outcome{Status: event.Denied, Code: code, Reason: why.Error() + "."}}
}

// unreadable is the refusal for what the system says of one of the user's files.
func unreadable(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return failed("%s does not exist.", name)
	}
	return failed("%s cannot be read: %s.", name, cause(err))
}

// cause is an error of the system without its paths.
func cause(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err.Error()
	}
	if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		return linkErr.Err.Error()
	}
	return err.Error()
}

// settle turns a refusal into the outcome that it is.
func settle(outcome *Outcome, err error) (*Outcome, error) {
	if r, ok := errors.AsType[*refusal](err); ok {
		return &r.outcome, nil
	} else if err != nil {
		return nil, err
	}
	return outcome, nil
}
