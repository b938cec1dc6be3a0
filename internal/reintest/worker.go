package reintest

import (
	"context"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
)

// GrantWorker makes a worker's token, as the administrator. An empty tenant is every tenant.
func (c *Client) GrantWorker(tenant string, names ...string) string {
	c.T.Helper()
	token, err := c.CreateToken(context.Background(), api.TokenRequest{Tenant: tenant, AllTenants: tenant == "", Workers: names})
	Must(c.T, err)
	return token.Secret
}

// Call is one call as a worker gets it.
type Call struct {
	api.ToolCall
	*nats.Msg
}

// Answer sends the answer whose data is that JSON.
func (c Call) Answer(data string) {
	// A test that has closed the connection wants no answer sent.
	_ = c.Respond([]byte(`{"specversion":"1.0","id":"1","source":"/test","type":"rein.tool.answered.v1","data":` + data + `}`))
}

// Work handles the calls on a subject, each in a goroutine of its own. It sends no heartbeats.
func Work(t testing.TB, nc *nats.Conn, subject string, handle func(Call)) {
	t.Helper()
	_, err := nc.QueueSubscribe(subject, bus.WorkerQueue, func(msg *nats.Msg) {
		var e struct {
			Data api.ToolCall `json:"data"`
		}
		if err := json.Unmarshal(msg.Data, &e); err != nil || e.Data.Tool == "" {
			t.Errorf("a worker got %s", msg.Data)
		}
		go handle(Call{e.Data, msg})
	})
	Must(t, err)
	Must(t, nc.Flush())
	Must(t, nc.LastError())
}
