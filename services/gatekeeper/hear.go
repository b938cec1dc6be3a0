package gatekeeper

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// Hear returns the event for a person's word on a task, or the problem with it.
// It returns neither for a word that has been recorded already.
func Hear(t *task.Task, in *api.Input, now time.Time) (*event.Event, error) {
	who := in.Caller
	if !who.MaySee(t.Tenant, t.User) {
		if in.Answer != nil {
			return nil, api.NoApproval(in.Answer.ID)
		}
		return nil, api.NoTask(t.Task)
	}
	var (
		action string
		data   event.Data
		err    error
	)
	switch {
	case in.Answer != nil:
		action, data, err = answer(t, who, in.Answer, now)
	case in.Cancel != nil:
		data, err = cancel(t, who, in.Cancel)
	case !who.MayOperate(t.Tenant, t.User):
		err = api.Forbidden.Errorf("this needs the administrator, or another user of the tenant with the role approver")
	case in.Resume != nil:
		data, err = resume(t, who, in.Resume)
	case in.Resolve != nil:
		action = in.Resolve.Action
		data, err = resolve(t, who, in.Resolve)
	}
	if data == nil {
		return nil, err
	}
	return event.New(t.Scope, action, now, data), nil
}

func answer(t *task.Task, who api.Caller, in *api.Answer, now time.Time) (string, event.Data, error) {
	all := slices.Concat(t.Open, t.Done)
	i := slices.IndexFunc(all, func(a *task.Action) bool { return a.Hold != nil && a.Hold.Approval == in.ID })
	if i < 0 && slices.Contains(t.Holds, in.ID) {
		return "", nil, api.Conflict.Errorf("this approval has been answered, and its action is now held anew or has been decided")
	} else if i < 0 {
		return "", nil, api.NoApproval(in.ID)
	}
	switch a := all[i]; {
	case a.Hold.Decision == event.NeedsConfirmation && !who.MayConfirm(t.Tenant, t.User):
		return "", nil, api.Forbidden.Errorf("only the task's own user may confirm this action")
	case a.Hold.Decision == event.NeedsApproval && !who.MayApprove(t.Tenant, t.User):
		return "", nil, api.Forbidden.Errorf("this action needs another user of the tenant, with the role approver: nobody approves their own task")
	case a.Reply != nil && a.Reply.By == who.Name(t.Tenant) && a.Reply.Decision == in.Decision && string(a.Reply.Args) == string(in.Args):
		return "", nil, nil
	case a.Reply != nil:
		return "", nil, api.Conflict.Errorf("this action has been decided already")
	case a.Phase != task.Held || t.Stop != nil || !now.Before(a.Hold.Expires):
		return "", nil, api.Conflict.Errorf("this approval has expired, or its task was stopped")
	default:
		return a.ID, &event.Approval{ID: in.ID, Decision: in.Decision, By: who.Name(t.Tenant), Comment: in.Comment, Args: in.Args}, nil
	}
}

func cancel(t *task.Task, who api.Caller, in *api.Cancel) (event.Data, error) {
	switch {
	case !who.Owns(t.Tenant, t.User) && !who.Oversees(t.Tenant, api.RoleApprover):
		return nil, api.Forbidden.Errorf("a task is cancelled by its own user, or by an approver")
	case in.Finish && t.Outside == "":
		return nil, api.Conflict.Errorf("only an outside agent's session can be finished; a model's task ends with its answer")
	case in.Finish && (t.End != nil || t.Stop != nil):
		return nil, nil
	case in.Finish:
		return &event.Stop{Status: event.Completed, Code: event.CodeSessionEnded, By: who.Name(t.Tenant), Reason: "The outside agent has finished."}, nil
	case t.End != nil && t.Any(task.InDoubt):
		return nil, unresolved(t)
	case t.Stop != nil && t.Stop.Status == event.Cancelled:
		return nil, nil
	case t.End != nil && t.Status != event.Escalated:
		return nil, api.Conflict.Errorf("the task has ended as %s", t.Status)
	}
	return &event.Stop{Status: event.Cancelled, Code: event.CodeCancelled, By: who.Name(t.Tenant), Reason: strings.TrimSpace("A person cancelled the task. " + in.Reason)}, nil
}

func resume(t *task.Task, who api.Caller, in *api.Resume) (event.Data, error) {
	if t.Status == event.Running && *in == (api.Resume{}) {
		return nil, nil // one that was interrupted goes on as soon as the services run
	}
	if t.Status != event.Escalated {
		return nil, api.Conflict.Errorf("only an escalated task can be resumed, and this one is %s", t.Status)
	}
	if t.Any(task.InDoubt) {
		return nil, unresolved(t)
	}
	if w := t.Halting(); w != nil && w.Response == event.Freeze {
		return nil, api.Conflict.Errorf("%s Lift that first: rein reset %s", w.Reason, w.ID)
	}
	l := t.Limits
	l.MaxTurns, l.MaxToolCalls = cmp.Or(in.MaxTurns, l.MaxTurns), cmp.Or(in.MaxToolCalls, l.MaxToolCalls)
	l.MaxDurationMS, l.MaxTaskTokens, l.MaxCostUSD = cmp.Or(in.MaxDurationMS, l.MaxDurationMS), cmp.Or(in.MaxTaskTokens, l.MaxTaskTokens), cmp.Or(in.MaxCostUSD, l.MaxCostUSD)

	then := t.Clone()
	then.Limits, then.Streak = l, task.Streak{}
	if spent := then.Exhausted(); spent != nil {
		return nil, api.Conflict.Errorf("%s Resume it with a larger %s.", spent.Reason, spent.Code)
	}
	if t.WorkedMS >= l.MaxDurationMS {
		return nil, api.Conflict.Errorf("The task has used all its time. Resume it with a larger max_duration.")
	}
	return &event.Resumed{By: who.Name(t.Tenant), Note: in.Note, Limits: l}, nil
}

func resolve(t *task.Task, who api.Caller, in *api.Resolve) (event.Data, error) {
	said := &event.Resolved{Happened: *in.Happened, By: who.Name(t.Tenant), Note: in.Note}
	for _, a := range slices.Concat(t.Open, t.Done) {
		switch {
		case a.ID != in.Action:
		case a.Phase == task.InDoubt:
			return said, nil
		case a.Resolution != nil && *a.Resolution == *said:
			return nil, nil
		default:
			return nil, api.Conflict.Errorf("the outcome of that action is not in doubt")
		}
	}
	return nil, api.NotFound.Errorf("the task has no action %q", in.Action)
}

func unresolved(t *task.Task) error {
	return api.Conflict.Errorf("the task has a write whose outcome is unknown. %s", t.End.Report.Needs[0])
}
