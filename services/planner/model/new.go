package model

import (
	"context"
	"fmt"

	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/wait"
)

// New returns the model that spec describes, with its retries and its fallback. It reads the
// environment once. With costStated, a model that has no price is misconfigured.
func New(spec *manifest.Model, costStated bool) Model {
	return build(spec, costStated, wait.For)
}

func build(spec *manifest.Model, costStated bool, pause waiter) Model {
	if spec == nil {
		return misconfigured("no model is named: set model in the manifest, or pass --model")
	}
	if spec.Provider == manifest.Script {
		return newScript(spec.Turns)
	}
	first, err := newRemote(spec, costStated)
	if err != nil {
		// A fallback would hide the mistake for as long as it worked.
		return misconfigured(err.Error())
	}
	var m Model = &retrying{model: measured{first, spec.Provider}, wait: pause}
	if spec.Fallback != nil {
		m = &fallback{first: m, second: build(spec.Fallback, costStated, pause)}
	}
	return m
}

func newRemote(spec *manifest.Model, costStated bool) (*remote, error) {
	at, err := resolve(spec)
	if err != nil {
		return nil, err
	}
	r := &remote{endpoint: at, price: spec.PriceOf(at.name)}
	if costStated && r.price == nil {
		return nil, fmt.Errorf("a cost limit is set, but the model %s has no known price: set model.price", spec.Name)
	}
	if spec.Provider == manifest.Anthropic {
		r.protocol = newMessages(at)
	} else {
		r.protocol = newChat(at)
	}
	return r, nil
}

// misconfigured fails every turn, so that the cause reaches the report of each task.
type misconfigured string

func (m misconfigured) Turn(context.Context, *Request) (*Reply, error) {
	return nil, &Error{Class: Misconfigured, Reason: string(m)}
}
