package gateway

import (
	"context"

	"github.com/rein-harness/rein/internal/api"
)

func (g *Gateway) postAction(context.Context, request) error { return api.NotFound.Errorf("not built") }
func (g *Gateway) getAction(context.Context, request) error  { return api.NotFound.Errorf("not built") }
