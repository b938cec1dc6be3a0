package model

import (
	"context"
	"errors"
)

// fallback asks a second model for each turn that the first fails to give.
type fallback struct{ first, second Model }

func (f *fallback) Turn(ctx context.Context, req *Request) (*Reply, error) {
	reply, err := f.first.Turn(ctx, req)
	first, failed := errors.AsType[*Error](err)
	if !failed {
		return reply, err
	}
	reply, err = f.second.Turn(ctx, req)
	if err == nil {
		addUsage(&reply.Turn.Usage, first.Usage)
		return reply, nil
	}
	if second, classified := errors.AsType[*Error](err); classified {
		addUsage(&second.Usage, first.Usage)
		if first.Class == ContextTooLong {
			second.Class = ContextTooLong // which a shorter transcript can still cure
		}
		second.Reason = clip(first.Reason, maxReasonBytes/2) + "; then the fallback: " + clip(second.Reason, maxReasonBytes/2)
	}
	return nil, err
}
