package bus

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/rein-harness/rein/internal/event"
)

// Key joins ids into subject tokens. Each byte outside A-Za-z0-9_- is percent-encoded,
// so no id can add a token or a wildcard. An empty id becomes a lone %.
func Key(ids ...string) string {
	const digits = "0123456789ABCDEF"
	var b strings.Builder
	b.Grow(64)
	for i, id := range ids {
		if i > 0 {
			b.WriteByte('.')
		}
		if id == "" {
			b.WriteByte('%')
		}
		for _, c := range []byte(id) {
			if c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '_' || c == '-' {
				b.WriteByte(c)
			} else {
				b.Write([]byte{'%', digits[c>>4], digits[c&15]})
			}
		}
	}
	return b.String()
}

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
