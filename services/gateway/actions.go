package gateway

import (
	"context"
	"net/http"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/policy"
	"github.com/rein-harness/rein/internal/task"
)

func (g *Gateway) postAction(ctx context.Context, r request) error {
	var act api.Act
	if err := r.decode(&act); err != nil {
		return err
	}
	wait, err := r.wait(time.Minute)
	if err != nil {
		return err
	}
	outcome, err := g.act(ctx, r.who, &act, wait)
	if err != nil {
		return err
	}
	return r.replyOutcome(outcome)
}

func (g *Gateway) getAction(ctx context.Context, r request) error {
	wait, err := r.wait(0)
	if err != nil {
		return err
	}
	outcome, err := g.collect(ctx, r.who, r.PathValue("id"), wait)
	if err != nil {
		return err
	}
	return r.replyOutcome(outcome)
}

func (r request) replyOutcome(o *task.Outcome) error {
	if r.w.Header().Set("Location", "/v1/actions/"+o.ID); o.Pending() {
		return r.reply(http.StatusAccepted, o)
	}
	return r.reply(http.StatusOK, o)
}

// act proposes an outside agent's action, and returns once it has an outcome or is held, or as it stands after wait.
func (g *Gateway) act(ctx context.Context, who api.Caller, act *api.Act, wait time.Duration) (*task.Outcome, error) {
	if !who.Has(api.RoleAgent) {
		return nil, api.Forbidden.Errorf("this needs a token with the role %s", api.RoleAgent)
	}
	in := &api.Input{Caller: who, Act: new(*act), Delivery: event.NewID(""), Session: act.Conversation != ""}
	if in.Act.Args == nil {
		in.Act.Args = event.JSON("{}")
	}
	err := in.Act.Check()
	if err == nil {
		in.On, err = g.agents.Resolve(ctx, who, act.Agent)
		err = api.Blame("agent", err)
	}
	if err == nil && !in.Session && !act.Again {
		err = g.findable(ctx, in)
	}
	if err != nil {
		return nil, err
	}
	view, err := g.conn.Deliver(ctx, in)
	if err != nil {
		return nil, err
	}
	if view.Action.Status != task.StatusRunning && view.Action.Stored == nil {
		return view.Action, nil
	}
	return g.awaitAction(ctx, who, view.Action.ID, wait, func(o *task.Outcome) bool { return o.Status != task.StatusRunning })
}

// findable gives a call that stands alone, and may be held, a conversation named for the call itself,
// so that asking again finds it.
func (g *Gateway) findable(ctx context.Context, in *api.Input) error {
	agent, err := g.agents.Agent(ctx, in.On.Version)
	if err != nil {
		return err
	}
	if tool := agent.Tools[in.Act.Tool]; tool != nil && tool.MayHold() {
		digest, _ := policy.Digest(in.Act.Args) // the gatekeeper refuses what cannot be read
		in.Act.Conversation = "call-" + api.Hash(agent.Name, tool.Name, digest)
	}
	return nil
}

// collect returns an outside action once it has an outcome, or as it stands after wait.
func (g *Gateway) collect(ctx context.Context, who api.Caller, handle string, wait time.Duration) (*task.Outcome, error) {
	return g.awaitAction(ctx, who, handle, wait, func(o *task.Outcome) bool { return !o.Pending() })
}

func (g *Gateway) awaitAction(ctx context.Context, who api.Caller, handle string, wait time.Duration, enough func(*task.Outcome) bool) (*task.Outcome, error) {
	missing := func() error { return api.NotFound.Errorf("there is no action %.128q", handle) }
	id, action := task.SplitHandle(handle)
	if api.CheckName("id", id) != nil {
		return nil, missing()
	}
	it, err := g.conn.Find(ctx, event.Key{Tenant: who.Tenant, Task: id})
	if api.NotFound.Has(err) || err == nil && !who.MaySee(it.Tenant, it.User) {
		return nil, missing()
	} else if err != nil {
		return nil, err
	}
	patience, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	defer context.AfterFunc(g.stopping, cancel)()
	outcome, err := g.conn.AwaitAction(ctx, it, action, patience.Done(), enough)
	if outcome == nil && err == nil {
		return nil, missing()
	}
	return outcome, err
}
