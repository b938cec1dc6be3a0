package bus

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/wire"
)

// Key joins ids into subject tokens, as clients do.
func Key(ids ...string) string { return wire.Key(ids...) }

// InSubject is where a user publishes.
func InSubject(tenant, user string) string { return "rein.in." + Key(tenant, user) }

// OutSubject is where a user hears of a task.
func OutSubject(tenant, user, task string) string { return "rein.out." + Key(tenant, user, task) }

// DeskSubject is where a tenant's approvers hear of holds and escalations.
func DeskSubject(tenant, task string) string { return "rein.desk." + Key(tenant, task) }

// Sender returns whose inbox subject that is. The server's permissions make it their identity.
func Sender(subject string) (tenant, user string, err error) {
	tokens := strings.Split(strings.TrimPrefix(subject, "rein.in."), ".")
	if len(tokens) == 2 {
		tenant, err1 := url.PathUnescape(tokens[0])
		user, err2 := url.PathUnescape(tokens[1])
		if err1 == nil && err2 == nil && InSubject(tenant, user) == subject {
			return tenant, user, nil
		}
	}
	return "", "", fmt.Errorf("the subject %.200q is not rein.in.<tenant>.<user>, with other bytes than A-Za-z0-9_- encoded as in %%2E", subject)
}

func inboxPrefix(service event.Service) string { return "_REIN." + string(service) }

// QuotaKey names the counter that a task shares with others of its agent, tenant, user or only itself.
func QuotaKey(id, per string, scope event.Scope) string {
	switch per {
	case "agent":
		return Key(scope.Agent, id)
	case "tenant":
		return Key(scope.Agent, id, scope.Tenant)
	case "user":
		return Key(scope.Agent, id, scope.Tenant, scope.User)
	}
	return Key(scope.Agent, id, scope.Tenant, scope.User, scope.Task)
}
