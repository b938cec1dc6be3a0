package client

import (
	"context"
	"net/http"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/task"
)

// Act proposes an outside agent's action, and returns once it has an outcome or is held, or after a minute.
func (c Client) Act(ctx context.Context, act api.Act) (*task.Outcome, error) {
	return Call[*task.Outcome](ctx, c, http.MethodPost, "/v1/actions", act)
}
