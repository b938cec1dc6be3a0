package gateway

import (
	"context"

	"github.com/rein-harness/rein/internal/api"
)

func (g *Gateway) answer(ctx context.Context, r request) error {
	var answer api.Answer
	if err := r.decode(&answer); err != nil {
		return err
	}
	answer.ID = r.PathValue("id")
	if err := answer.Check(); err != nil {
		return err
	}
	return g.deliver(ctx, r, &api.Input{Answer: &answer})
}

func (g *Gateway) cancel(ctx context.Context, r request) error {
	in := &api.Input{Cancel: &api.Cancel{}}
	return g.steer(ctx, r, in, in.Cancel)
}

func (g *Gateway) resume(ctx context.Context, r request) error {
	in := &api.Input{Resume: &api.Resume{}}
	return g.steer(ctx, r, in, in.Resume)
}

func (g *Gateway) resolve(ctx context.Context, r request) error {
	in := &api.Input{Resolve: &api.Resolve{}}
	return g.steer(ctx, r, in, in.Resolve)
}

func (g *Gateway) feedback(ctx context.Context, r request) error {
	in := &api.Input{Feedback: &api.Feedback{}}
	return g.steer(ctx, r, in, in.Feedback)
}

// steer delivers a person's word on the task that the path names. body is the part of in that the request fills.
func (g *Gateway) steer(ctx context.Context, r request, in *api.Input, body interface{ Check() error }) (err error) {
	if err := r.decode(body); err != nil {
		return err
	}
	if err := body.Check(); err != nil {
		return err
	}
	if in.Key, err = g.key(ctx, r); err != nil {
		return err
	}
	return g.deliver(ctx, r, in)
}
