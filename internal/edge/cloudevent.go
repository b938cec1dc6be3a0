// Package edge speaks CloudEvents to the outside, through the CloudEvents SDK and Watermill.
package edge

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/cloudevents/sdk-go/v2/binding"
	ce "github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
)

// ContentType is that of one structured CloudEvent.
const ContentType = ce.ApplicationCloudEventsJSON

// Message returns a structured CloudEvent of the gatekeeper's about a task. One that is sent again has the same id.
func Message(id string, kind event.Type, scope event.Scope, at time.Time, data any) (*message.Message, error) {
	e := ce.New()
	e.SetID(id)
	e.SetSource(event.Gatekeeper.Source())
	e.SetType(string(kind))
	e.SetTime(at)
	e.SetDataContentType(ce.ApplicationJSON)
	if scope.Task != "" {
		e.SetSubject(scope.Task)
	}
	for name, value := range map[string]string{"tenant": scope.Tenant, "user": scope.User, "agent": scope.Agent, "agentversion": scope.AgentVersion} {
		if value != "" {
			e.SetExtension(name, value)
		}
	}
	var err error
	if e.DataEncoded, err = event.Marshal(data); err != nil {
		return nil, err
	}
	body, err := e.MarshalJSON()
	if err != nil {
		return nil, err
	}
	m := message.NewMessage(id, body)
	m.Metadata.Set("Content-Type", ContentType)
	return m, nil
}

// Parse reads a client's CloudEvent, in binary mode if it has a ce-specversion header and else as
// structured. It returns the event's id, where that could be read, and the input that it stands for.
func Parse(ctx context.Context, header http.Header, body []byte) (id string, in *api.Input, err error) {
	if len(body) > api.MaxBodyBytes {
		return "", nil, api.TooLarge.Errorf("the event has %d bytes, and the limit is %d", len(body), api.MaxBodyBytes)
	}
	if header.Get("ce-specversion") == "" {
		header, body = http.Header{"Content-Type": {ContentType}}, bytes.TrimPrefix(body, []byte("\ufeff"))
		// The SDK's errors quote the payload, so the syntax is checked first.
		if err := api.Decode(body, new(map[string]event.JSON)); err != nil {
			return "", nil, err
		}
	}
	e, err := binding.ToEvent(ctx, cehttp.NewMessage(header, io.NopCloser(bytes.NewReader(body))))
	if err != nil {
		return "", nil, api.Invalid.Errorf("this is not a CloudEvent: it needs specversion 1.0, and id, source and type as strings")
	}
	if err := e.Validate(); err != nil {
		return e.ID(), nil, api.Invalid.Errorf("this is not a valid CloudEvent: %.300s", bytes.TrimSpace([]byte(err.Error())))
	}
	if len(e.Data()) == 0 {
		return e.ID(), nil, api.Invalid.Errorf("the event has no data")
	}
	in = &api.Input{}
	switch event.Type(e.Type()) {
	case api.TaskSubmitted:
		in.Submit = &api.Submission{}
		if err = api.Decode(e.Data(), in.Submit); err == nil {
			in.Submit.ID = cmp.Or(in.Submit.ID, e.ID())
			err = in.Submit.Check()
		}
	case event.ApprovalGiven:
		in.Answer = &api.Answer{}
		if err = api.Decode(e.Data(), in.Answer); err == nil {
			err = in.Answer.Check()
		}
	default:
		err = api.Invalid.Errorf("type must be %s or %s", api.TaskSubmitted, event.ApprovalGiven)
	}
	return e.ID(), in, err
}
