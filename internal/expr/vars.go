package expr

import (
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/interpreter"

	"github.com/rein-harness/rein/internal/event"
)

// Vars is what an expression sees. One goroutine uses it at a time.
type Vars struct {
	// A nil Args reads as no arguments, and a nil Result as null.
	Args, Result *Doc
	Facts        map[string]*Doc
	Principal    event.Principal
	Task         Task
	// History gives the verified ok actions of the conversation, oldest first. It is called when
	// an expression first reads history, and its answer is kept for the life of the Vars.
	History func() []Past
	Now     time.Time
	// Payload and Headers are those of a webhook's delivery. The names of headers are in lower case.
	Payload *Doc
	Headers map[string]string

	past []any
}

// Task is the task that an action belongs to.
type Task struct{ ID, Conversation, Input string }

// Past is one action of the history. Where Result is nil, the entry has no result key.
type Past struct {
	Task, Tool   string
	Args, Result event.JSON
	Time         time.Time
}

// activation keeps CEL's methods out of the API of Vars.
type activation Vars

func (a *activation) Parent() interpreter.Activation { return nil }

func (a *activation) ResolveName(name string) (any, bool) {
	switch name {
	case "args":
		if a.Args == nil || len(a.Args.raw) == 0 {
			return map[string]any{}, true
		}
		return a.Args.operand(), true
	case "result":
		return a.Result.operand(), true
	case "payload":
		return a.Payload.operand(), true
	case "headers":
		return sortedMap{types.NewStringStringMap(adapter{}, a.Headers)}, true
	case "facts":
		return sortedMap{types.NewMap(adapter{}, a.Facts)}, true
	case "principal":
		return map[string]any{"tenant": a.Principal.Tenant, "user": a.Principal.User, "roles": a.Principal.Roles}, true
	case "task":
		return map[string]string{"id": a.Task.ID, "conversation": a.Task.Conversation, "input": a.Task.Input}, true
	case "history":
		return a.history(), true
	case "now":
		return types.Timestamp{Time: a.Now.UTC()}, true
	}
	return nil, false
}

func (a *activation) history() []any {
	if a.past != nil || a.History == nil {
		return a.past
	}
	actions := a.History()
	a.past = make([]any, len(actions))
	for i, p := range actions {
		entry := map[string]any{"task": p.Task, "tool": p.Tool, "args": NewDoc(p.Args), "time": p.Time.UTC()}
		if len(p.Args) == 0 {
			entry["args"] = map[string]any{}
		}
		if len(p.Result) > 0 {
			entry["result"] = NewDoc(p.Result)
		}
		a.past[i] = entry
	}
	return a.past
}
