// Package api holds what crosses the edges: requests, their limits, and the problems that refuse them.
package api

import (
	"errors"
	"fmt"
	"net/http"
)

// Problem is an RFC 9457 problem document. Code is stable, and Detail names the cause.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// Field is what is at fault, if one thing is: a dotted path into the body, a parameter or a header.
	Field string `json:"field,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }

// Kind is a kind of problem.
type Kind struct {
	status int
	code   string
}

// The kinds of problem.
var (
	Invalid      = Kind{http.StatusBadRequest, "invalid_request"}
	Unauthorized = Kind{http.StatusUnauthorized, "unauthorized"}
	Forbidden    = Kind{http.StatusForbidden, "forbidden"}
	NotFound     = Kind{http.StatusNotFound, "not_found"}
	WrongMethod  = Kind{http.StatusMethodNotAllowed, "method_not_allowed"}
	Conflict     = Kind{http.StatusConflict, "conflict"}
	TooLarge     = Kind{http.StatusRequestEntityTooLarge, "too_large"}
	Unsupported  = Kind{http.StatusUnsupportedMediaType, "unsupported_media_type"}
	Busy         = Kind{http.StatusTooManyRequests, "too_many_requests"}
	Unavailable  = Kind{http.StatusServiceUnavailable, "unavailable"}
	StorageFull  = Kind{http.StatusInsufficientStorage, "storage_full"}
)

// Errorf returns a *Problem of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return &Problem{Type: "about:blank", Title: http.StatusText(k.status), Status: k.status, Code: k.code, Detail: fmt.Sprintf(format, args...)}
}

// At returns a *Problem with one field. Its detail is the field's name, and then the text.
func (k Kind) At(field, format string, args ...any) error {
	return Blame(field, k.Errorf("%s %s", field, fmt.Sprintf(format, args...)))
}

// Blame returns err's problem as one with that field, or with a part of it if err names one.
// An error that is not the request's fault stays as it is.
func Blame(field string, err error) error {
	if err == nil || !Lasting(err) {
		return err
	}
	p := *ProblemOf(err)
	if p.Field != "" {
		field += "." + p.Field
	}
	p.Field = field
	return &p
}

// Has reports whether err is a problem of this kind.
func (k Kind) Has(err error) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Code == k.code
}

// ProblemOf returns err's problem. Any other error is the system's, and may pass.
func ProblemOf(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	return ProblemOf(Unavailable.Errorf("Rein cannot do this just now, and it is safe to ask again: %v", err))
}

// Lasting reports whether asking again cannot help, or must wait for the caller to slow down.
func Lasting(err error) bool { return ProblemOf(err).Status < http.StatusInternalServerError }

// NoTask is the problem with a task that does not exist, or that the caller may not see.
func NoTask(id string) error { return NotFound.Errorf("there is no task %.200q", id) }

// NoApproval is the problem with a hold that is not open, or that the caller may not see.
func NoApproval(id string) error { return NotFound.Errorf("there is no open approval %.200q", id) }
