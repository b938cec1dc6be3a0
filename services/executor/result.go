package executor

import (
	"context"

	"github.com/rein-harness/rein/internal/expr"
)

// resultTool answers with an expression, for trying an agent before its backend exists.
type resultTool struct {
	result *expr.Expr
	vars   *expr.Vars
}

func (r resultTool) Call(context.Context) Reply {
	result, err := r.result.JSON(r.vars)
	if err != nil {
		return Reply{Fate: Refused, Reason: "The tool's result expression failed: " + err.Error()}
	}
	return Reply{Fate: Done, Result: result}
}
