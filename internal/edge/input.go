package edge

import (
	"cmp"
	"context"
	"net/http"

	ce "github.com/cloudevents/sdk-go/v2/event"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
)

// Parse reads a client's CloudEvent. It returns the event's id and the input that it stands for, as far as
// each could be read. Of the input's Key, the tenant is left for whoever knows the sender.
func Parse(_ context.Context, header http.Header, body []byte) (id string, in *api.Input, err error) {
	e, err := Read(header, body)
	if err != nil {
		return e.ID(), nil, err
	}
	in = &api.Input{}
	switch event.Type(e.Type()) {
	case api.TaskSubmitted:
		stated, _ := e.Extensions()[api.HeaderTraceparent].(string)
		in.Submit, in.Traceparent = &api.Submission{}, cmp.Or(api.Traceparent(stated), api.Traceparent(header.Get(api.HeaderTraceparent)))
		if err = decode(e, in.Submit); err == nil && in.Submit.ID == "" {
			if in.Submit.ID = e.ID(); api.CheckName("id", e.ID()) != nil {
				return e.ID(), in, api.CheckName("id", e.ID())
			}
		}
		err = cmp.Or(err, api.Blame("data", in.Submit.Check()))
	case event.ApprovalGiven:
		in.Answer = &api.Answer{}
		err = cmp.Or(decode(e, in.Answer), api.Blame("data", in.Answer.Check()))
	case api.StateRequested:
		in.State = true
		_, err = about[nothing](e, &in.Key)
	case api.CancelRequested:
		in.Cancel, err = about[api.Cancel](e, &in.Key)
	case api.ResumeRequested:
		in.Resume, err = about[api.Resume](e, &in.Key)
	case api.ResolveRequested:
		in.Resolve, err = about[api.Resolve](e, &in.Key)
	case event.FeedbackGiven:
		in.Feedback, err = about[api.Feedback](e, &in.Key)
	default:
		err = api.Invalid.At("type", "must be one of %s", Accepted)
	}
	return e.ID(), in, err
}

// Accepted lists the types that Parse takes.
var Accepted = []event.Type{
	api.TaskSubmitted, event.ApprovalGiven, api.StateRequested, api.CancelRequested, api.ResumeRequested, api.ResolveRequested, event.FeedbackGiven,
}

type nothing struct{}

func (*nothing) Check() error { return nil }

// about reads a request about one task, which data.task names, or else the event's subject.
func about[T any, P interface {
	*T
	Check() error
}](e *ce.Event, key *event.Key) (*T, error) {
	var data struct {
		Task string `json:"task"`
		Body T      `json:",embed"`
	}
	var err error
	if len(e.Data()) > 0 {
		err = decode(e, &data)
	}
	field := "data.task"
	if key.Task = data.Task; key.Task == "" && e.Subject() != "" {
		key.Task, field = e.Subject(), "subject"
	}
	return &data.Body, cmp.Or(err, api.CheckName(field, key.Task), api.Blame("data", P(&data.Body).Check()))
}

func decode(e *ce.Event, into any) error {
	if len(e.Data()) == 0 {
		return api.Invalid.At("data", "is required")
	}
	if err := api.Decode(e.Data(), new(map[string]event.JSON)); err != nil && api.ProblemOf(err).Field == "" {
		return api.Invalid.At("data", "must be a JSON object")
	}
	return api.Blame("data", api.Decode(e.Data(), into))
}
