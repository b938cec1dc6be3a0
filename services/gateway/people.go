package gateway

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/task"
)

// listApprovals lists what the caller may decide, soonest to expire first. The administrator sees every hold.
func (g *Gateway) listApprovals(ctx context.Context, r request) error {
	limit, err := r.limit()
	if err == nil {
		err = g.conn.CatchUp(ctx)
	}
	if err != nil {
		return err
	}
	var list []task.Approval
	g.conn.Each(func(p *task.Partition) {
		for _, t := range p.Tasks {
			if !r.who.MaySee(t.Tenant, t.User) {
				continue
			}
			for _, a := range t.Approvals() {
				if r.who.Admin || a.Level == task.LevelConfirmation && r.who.MayConfirm(t.Tenant, t.User) || a.Level == task.LevelApproval && r.who.MayApprove(t.Tenant, t.User) {
					list = append(list, a)
				}
			}
		}
	})
	if id := r.URL.Query().Get("id"); id != "" {
		list = slices.DeleteFunc(list, func(a task.Approval) bool { return a.ID != id })
	}
	slices.SortFunc(list, func(a, b task.Approval) int { return cmp.Or(a.Expires.Compare(b.Expires), strings.Compare(a.ID, b.ID)) })
	return r.reply(http.StatusOK, list[:min(len(list), limit)])
}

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
