package gateway

import (
	"context"
	"net/http"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/inbound"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

const inboundPath = "/v1/inbound/{agent}/{name}"

// received is the answer to a delivery. One of its fields is set.
type received struct {
	Task      string `json:"task,omitempty"`
	Ignored   string `json:"ignored,omitempty"`
	Challenge string `json:"challenge,omitempty"`
}

// receive takes a delivery to an agent's inbound webhook. Its signature stands in for a token.
func (g *Gateway) receive(w http.ResponseWriter, req *http.Request) {
	r := request{Request: req, w: w}
	hook, on, err := g.hook(r.Context(), r.PathValue("agent"), r.PathValue("name"))
	var answer received
	if err == nil {
		answer, err = g.take(r, hook, on)
	}
	switch {
	case err != nil:
		refuse(w, err)
	case hook.Signature == manifest.SignedBySlack && r.Header.Get("Content-Type") == "application/x-www-form-urlencoded":
		w.WriteHeader(http.StatusOK) // Slack shows the user whatever answers a slash command
	default:
		_ = r.reply(http.StatusOK, answer) // strings always encode
	}
}

// hook returns a webhook of an agent's current version. Its problem does not say whether the agent exists.
func (g *Gateway) hook(ctx context.Context, agentName, name string) (*manifest.Inbound, api.Applied, error) {
	missing := api.NotFound.Errorf("there is no webhook at this path")
	if api.CheckName("agent", agentName) != nil {
		return nil, api.Applied{}, missing
	}
	on, err := g.agents.Resolve(ctx, api.Caller{}, agentName)
	var agent *manifest.Agent
	if err == nil {
		agent, err = g.agents.Agent(ctx, on.Version)
	}
	if api.NotFound.Has(err) || err == nil && agent.Inbound[name] == nil {
		return nil, on, missing
	} else if err != nil {
		return nil, on, err
	}
	return agent.Inbound[name], on, nil
}

func (g *Gateway) take(r request, hook *manifest.Inbound, on api.Applied) (received, error) {
	body, err := r.body(inbound.MaxBodyBytes)
	if err != nil {
		return received{}, err
	}
	secret, err := hook.Secret.Resolve()
	if err != nil {
		return received{}, err
	}
	delivery := inbound.Delivery{Header: r.Header, Body: body, Now: time.Now()}
	if err := delivery.Verify(hook.Signature, secret); err != nil {
		return received{}, err
	}
	meaning, err := delivery.Read(on.Name, hook)
	if err != nil {
		// Few senders show anyone the answer. Its detail may quote the payload, and so stays out of the log.
		g.conn.Logger().Warn("a webhook's payload makes no task", "agent", on.Name, "inbound", hook.Name, "field", api.ProblemOf(err).Field)
		return received{}, err
	} else if meaning.Input == nil {
		return received{Ignored: meaning.Ignored, Challenge: meaning.Challenge}, nil
	}
	if err := g.limit(meaning.Input.Caller); err != nil {
		return received{}, err
	}
	meaning.Input.On = on
	view, err := g.deliverWithin(r.Context(), patienceOf(hook), meaning.Input)
	if err != nil && meaning.Input.Answer != nil && api.Lasting(err) {
		return received{Ignored: err.Error()}, nil // a person's slip, which the sender need not retry
	} else if err != nil {
		return received{}, err
	}
	return received{Task: view.ID}, nil
}

// patienceOf is a little less than the sender's own: three seconds for Slack, and ten for GitHub.
func patienceOf(hook *manifest.Inbound) time.Duration {
	if hook.Signature == manifest.SignedBySlack {
		return 2500 * time.Millisecond
	}
	return 9 * time.Second
}

// deliverWithin goes on delivering after it has given up waiting, since not every sender tries again.
func (g *Gateway) deliverWithin(ctx context.Context, patience time.Duration, in *api.Input) (*task.View, error) {
	var (
		view *task.View
		err  error
		done = make(chan struct{})
	)
	go func() {
		defer close(done)
		view, err = g.conn.Deliver(context.WithoutCancel(ctx), in)
	}()
	select {
	case <-done:
		return view, err
	case <-time.After(patience):
		return nil, api.Unavailable.Errorf("the delivery is not on disk yet, and it is safe to send again")
	}
}
