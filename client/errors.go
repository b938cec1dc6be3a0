package client

import (
	"errors"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/wire"
)

// ErrUnreachable marks a request that got no answer. It may have arrived all the same.
var ErrUnreachable = wire.ErrUnreachable

// Code is the stable code of a [Problem]. Test for one with errors.Is.
type Code string

func (c Code) Error() string { return string(c) }

// The codes of problems.
const (
	ErrInvalidRequest  Code = "invalid_request"
	ErrUnauthorized    Code = "unauthorized"
	ErrForbidden       Code = "forbidden"
	ErrNotFound        Code = "not_found"
	ErrConflict        Code = "conflict"
	ErrTooLarge        Code = "too_large"
	ErrTooManyRequests Code = "too_many_requests"
	ErrUnavailable     Code = "unavailable"
	ErrStorageFull     Code = "storage_full"
)

// Problem is Rein's refusal of a request.
type Problem struct {
	Status int
	Code   Code
	// Detail names the cause, and Field the part of the request that is at fault, if one is.
	Detail, Field string
}

func (p *Problem) Error() string { return p.Detail }

// Unwrap returns the problem's code.
func (p *Problem) Unwrap() error { return p.Code }

func public(err error) error {
	if p, ok := errors.AsType[*api.Problem](err); ok {
		return &Problem{Status: p.Status, Code: Code(p.Code), Detail: p.Detail, Field: p.Field}
	}
	return err
}
