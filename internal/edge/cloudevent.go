// Package edge speaks CloudEvents to the outside, through the CloudEvents SDK and Watermill.
package edge

import (
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	ce "github.com/cloudevents/sdk-go/v2/event"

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
