package client

import (
	"context"
	"iter"
	"net/url"

	"github.com/rein-harness/rein/internal/event"
)

// ApprovalFilter narrows a list of holds.
type ApprovalFilter struct {
	Task string
	// PageSize is how many are fetched at a time.
	PageSize int
}

// Approvals lists the holds that the caller may decide, soonest to expire first.
func (c *Client) Approvals(ctx context.Context, f ApprovalFilter) iter.Seq2[*Approval, error] {
	return pages[Approval](ctx, c, "/v1/approvals"+query(map[string]string{"task": f.Task}, f.PageSize))
}

// Approve confirms or approves a held action, and returns its task.
func (c *Client) Approve(ctx context.Context, id, comment string) (*Task, error) {
	return c.ApproveWith(ctx, id, comment, nil)
}

// ApproveWith approves a held action with other arguments, which pass the rules again.
func (c *Client) ApproveWith(ctx context.Context, id, comment string, args any) (*Task, error) {
	return c.decide(ctx, id, decision{event.Approve, comment, args})
}

// Reject denies a held action, and returns its task.
func (c *Client) Reject(ctx context.Context, id, comment string) (*Task, error) {
	return c.decide(ctx, id, decision{event.Reject, comment, nil})
}

type decision struct {
	Decision string `json:"decision"`
	Comment  string `json:"comment,omitempty"`
	Args     any    `json:"args,omitzero"`
}

func (c *Client) decide(ctx context.Context, id string, d decision) (*Task, error) {
	return one[Task](ctx, c, request{path: "/v1/approvals/" + url.PathEscape(id), body: d})
}
