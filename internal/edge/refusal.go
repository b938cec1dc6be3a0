package edge

import (
	"cmp"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
)

// Refusal describes the problem with a message, given what Parse could read of it.
// It names the message by its task, or else by the event's id.
func Refusal(id string, in *api.Input, problem *api.Problem) *event.Refused {
	if in != nil && in.Submit != nil {
		id = cmp.Or(in.Submit.ID, id)
	} else if in != nil {
		id = cmp.Or(in.Key.Task, id)
	}
	if api.CheckName("id", id) != nil {
		id = ""
	}
	return &event.Refused{Code: problem.Code, Reason: problem.Detail, Field: problem.Field, Event: id}
}

// TellRefusal sends a refusal to the user whose message it was.
func TellRefusal(link *bus.Edge, id, tenant, user string, refused *event.Refused) error {
	notice, err := Message(id, event.InputRefused, event.Scope{Tenant: tenant, User: user}, time.Now(), refused)
	if err != nil {
		return err
	}
	return link.Publish(bus.OutSubject(tenant, user, refused.Event), notice)
}
