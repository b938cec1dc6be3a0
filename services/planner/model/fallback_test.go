package model

import (
	"context"
	"errors"
	"testing"
)

type failingWith Class

func (f failingWith) Turn(context.Context, *Request) (*Reply, error) {
	return nil, &Error{Class: Class(f)}
}

func TestAFailedFallbackDoesNotHideThatThePromptWasTooLong(t *testing.T) {
	_, err := (&fallback{failingWith(ContextTooLong), failingWith(Unavailable)}).Turn(t.Context(), &Request{})
	if failure, ok := errors.AsType[*Error](err); !ok || failure.Class != ContextTooLong {
		t.Errorf("got %v", err)
	}
}
