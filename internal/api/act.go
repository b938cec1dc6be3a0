package api

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/rein-harness/rein/internal/event"
)

// Act is one action of an outside agent.
type Act struct {
	Agent string     `json:"agent"`
	Tool  string     `json:"tool"`
	Args  event.JSON `json:"args,omitzero"`
	// ID makes the request safe to send again: in one conversation, the same id is the same action.
	ID           string `json:"id,omitempty"`
	Conversation string `json:"conversation,omitempty"`
	// Again makes a new action of a call that would otherwise collect the result of a held one.
	Again bool `json:"again,omitzero"`
	// SelfRun asks only for a decision, on a tool that the agent runs itself.
	SelfRun bool `json:"self_run,omitzero"`
	// Report says what came of the self-run call with this tool and these arguments.
	Report *event.Reported `json:"report,omitzero"`
}

// Check returns the problem with an action, or nil.
func (a *Act) Check() error {
	switch {
	case a.Args != nil && a.Args.Kind() != '{':
		return Invalid.At("args", "must be an object")
	case !event.Within(a.Args, maxDepth):
		return Invalid.At("args", "nests deeper than %d levels", maxDepth)
	case a.SelfRun && a.Conversation == "":
		return Invalid.At("self_run", "needs a conversation")
	case a.Report == nil:
	case !a.SelfRun:
		return Invalid.At("report", "goes only with self_run")
	case a.Report.Status != event.OK && a.Report.Status != event.Failed:
		return Invalid.At("report.status", `must be "ok" or "failed"`)
	case len(a.Report.Result) > MaxInputBytes || len(a.Report.Reason) > MaxNoteBytes:
		return TooLarge.At("report", "may have %d bytes of result, and %d of reason", MaxInputBytes, MaxNoteBytes)
	case !event.Within(a.Report.Result, maxDepth):
		return Invalid.At("report.result", "nests deeper than %d levels", maxDepth)
	}
	return errors.Join(CheckName("agent", a.Agent), CheckName("tool", a.Tool), checkOptional("id", a.ID), checkOptional("conversation", a.Conversation))
}

func checkOptional(field, name string) error {
	if name == "" {
		return nil
	}
	return CheckName(field, name)
}

// ActKey is what the ids of an action, and of a task that it opens, are made from. So it is safe to deliver twice.
func (in *Input) ActKey() string {
	return Hash(in.Caller.Tenant, in.Caller.User, in.On.Name, in.Act.Conversation, cmp.Or(in.Act.ID, in.Delivery))
}

// Hash returns 128 bits that stand for a list of names.
func Hash(names ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", names))
	return hex.EncodeToString(sum[:16])
}
