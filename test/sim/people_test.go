package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/services/gatekeeper"
)

// person says a task's words in order, and each again until a gatekeeper has answered it.
type person struct {
	request
	words []word
	// input is the first word once there has been occasion for it, to be delivered at that time.
	input *api.Input
	at    time.Time
}

func (r request) user() string { return cmp.Or(r.User, "ann") }

func (w *world) offerWord(a *agenda, p *person) {
	if len(p.words) == 0 {
		return
	}
	if p.input == nil {
		if p.input, p.at = w.occasion(p.request, p.words[0]), w.now.Add(p.words[0].After); p.input == nil {
			return
		}
	}
	o, s, in := w.owner(w.logs[p.Partition], event.Gatekeeper), slot{p.key(), reviewJob}, p.input
	said := p.words[0]
	if o.busy(s) {
		return
	}
	a.at(p.at, func() {
		o.start(s, func(j *job) error {
			err := j.hear(p.request, said, in)
			if err == nil && p.input == in {
				p.words, p.input = p.words[1:], nil
			}
			return err
		})
	})
}

// occasion returns the input for a word, or nil while it has nothing to be about. Bob is an approver.
func (w *world) occasion(r request, said word) *api.Input {
	in := &api.Input{Key: r.key(), Caller: api.Caller{Principal: event.Principal{Tenant: tenant, User: cmp.Or(said.As, r.user())}}}
	if in.Caller.User == "bob" {
		in.Caller.Roles = []string{api.RoleApprover}
	}
	switch t := w.latest(r); {
	case said.Do == "submit":
		in.Submit = &api.Submission{ID: r.ID, Conversation: r.Conversation, Input: "Help me."}
	case t == nil:
		return nil
	case said.Do == "cancel":
		in.Cancel = &api.Cancel{}
	case said.Do == "freeze":
	case said.Do == "resume" && t.Status == event.Escalated:
		in.Resume = &api.Resume{Note: "Go on.", MaxTurns: said.Turns}
	case said.Do == "resolve" && t.Status == event.Escalated && t.Any(task.InDoubt):
		a := t.Open[slices.IndexFunc(t.Open, func(a *task.Action) bool { return a.Phase == task.InDoubt })]
		if w.mayYetHappen(a) {
			return nil
		}
		in.Resolve = &api.Resolve{Action: a.ID, Happened: new(w.tookEffect(a))}
	case (said.Do == event.Approve || said.Do == event.Reject) && t.Status == event.Held:
		if in.Answer = (&api.Answer{ID: t.Approvals()[0].ID, Decision: said.Do}); said.Args != "" {
			in.Answer.Args = toJSON(said.Args)
		}
	default:
		return nil
	}
	return in
}

// mayYetHappen keeps people truthful. No harness can save one who says "it did not happen" of a write that then does.
func (w *world) mayYetHappen(a *task.Action) bool {
	sent := false
	for _, c := range w.calls {
		if c.action == a.ID && !c.due.IsZero() {
			return true
		}
		sent = sent || c.action == a.ID && c.fate != behaviours["down"].fate
	}
	return (!sent || a.Decision.Idempotent) && slices.ContainsFunc(w.owners, func(o *owner) bool {
		return slices.ContainsFunc(o.jobs, func(j *job) bool { return j.name == a.ID })
	})
}

func (w *world) tookEffect(a *task.Action) bool {
	return slices.ContainsFunc(w.writes(), func(c *call) bool { return c.idem == a.Decision.IdempotencyKey })
}

// hear stands for the gatekeeper's handling of an input.
func (j *job) hear(r request, said word, in *api.Input) error {
	if said.Do == "freeze" {
		trip := &event.Tripped{ID: "trp_1", Wire: event.WireFreeze, Response: event.Freeze, Target: event.Target{Tenant: tenant, Tool: said.Args}, Reason: "Frozen."}
		if trip.Tool != "" {
			trip.Response = event.FreezeTool
		}
		return j.Append(event.New(event.Scope{Tenant: tenant}, "", j.now, trip))
	}
	t := j.task
	kept, known := j.kept[j.key]
	if in.Submit != nil {
		if t != nil || known {
			return nil
		}
		scope := event.Scope{Task: r.ID, Tenant: tenant, User: in.Caller.User, Conversation: r.Conversation, Agent: j.agent.Name, AgentVersion: j.agent.Version}
		return j.Append(event.New(scope, "", j.now, &event.Admitted{Input: in.Submit.Input, Limits: j.agent.Limits}))
	}
	var events []*event.Event
	if t == nil || t.Parked {
		if kept.Restored == nil || t == nil && in.Answer != nil {
			j.note(&j.key, "", in.Caller.User+" is too late")
			return nil
		}
		t = must(task.Restore(kept.Restored))
		events = append(events, event.New(t.Scope, "", j.now, kept.Restored))
	}
	heard, problem := gatekeeper.Hear(t, in, j.now)
	if problem != nil {
		j.note(&j.key, "", in.Caller.User+" is refused: "+problem.Error())
	}
	if heard == nil {
		return nil
	}
	return j.Append(append(events, heard)...)
}
