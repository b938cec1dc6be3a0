// Package gateway is Rein's HTTP interface. It also admits NATS clients and sends webhooks.
// It checks who is asking, and leaves every decision to the gatekeeper.
package gateway

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/catalog"
)

// HeaderTimeout is how long a client may take over a request's headers.
const HeaderTimeout = 10 * time.Second

// Gateway serves one connection to the bus.
type Gateway struct {
	conn   *bus.Conn
	agents *catalog.Catalog
	*access
	// stopping ends when the gateway is to stop, and cuts waits and streams short.
	stopping context.Context
}

// New returns a gateway.
func New(conn *bus.Conn, agents *catalog.Catalog, opts Options) *Gateway {
	return &Gateway{conn: conn, agents: agents, access: newAccess(conn, opts)}
}

// Run serves on listener until ctx ends. It adds its routes to mux, and calls ready once it has caught up with the log.
func (g *Gateway) Run(ctx context.Context, listener net.Listener, mux *http.ServeMux, ready func()) error {
	g.stopping = ctx
	stopFollowing, err := g.conn.FollowAll(ctx)
	if err != nil {
		return err
	}
	defer stopFollowing()
	stopAdmitting, err := g.admitClients(ctx)
	if err != nil {
		return err
	}
	defer stopAdmitting()

	g.route(mux)
	server := &http.Server{Handler: measured(mux), ReadHeaderTimeout: HeaderTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	ready()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if err := server.Shutdown(drain); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

type route struct {
	method, path string
	handle       handler
}

// routes are those that take a token and answer in JSON. schemas/openapi.yaml describes each.
func (g *Gateway) routes() []route {
	return []route{
		{"POST", "/v1/tasks", g.submit},
		{"GET", "/v1/tasks", g.listTasks},
		{"GET", "/v1/tasks/{id}", g.getTask},
		{"GET", "/v1/tasks/{id}/events", g.taskEvents},
		{"POST", "/v1/tasks/{id}/cancel", g.cancel},
		{"POST", "/v1/tasks/{id}/resume", g.resume},
		{"POST", "/v1/tasks/{id}/resolve", g.resolve},
		{"POST", "/v1/tasks/{id}/feedback", g.feedback},
		{"GET", "/v1/approvals", g.listApprovals},
		{"POST", "/v1/approvals/{id}", g.answer},
		{"GET", "/v1/tripwires", g.listTrips},
		{"POST", "/v1/tripwires/{id}/reset", g.resetTrip},
		{"POST", "/v1/freezes", g.freeze},
		{"POST", "/v1/actions", g.postAction},
		{"GET", "/v1/actions/{id}", g.getAction},
		{"POST", "/v1/events", g.postEvent},
		{"POST", "/v1/agents", admin(g.apply)},
		{"GET", "/v1/agents/{agent}/bounds", g.bounds},
		{"POST", "/v1/tokens", admin(g.createToken)},
		{"GET", "/v1/tokens", admin(g.listTokens)},
		{"DELETE", "/v1/tokens/{id}", admin(g.revokeToken)},
		{"GET", "/v1/stats", g.stats},
		{"GET", "/v1/search", g.search},
		{"POST", "/v1/audit/sync", admin(g.syncAudit)},
		{"GET", "/v1/audit/heads", admin(g.auditHeads)},
		{"POST", "/v1/audit/erasures", admin(g.erase)},
		{"GET", "/debug/pprof/{profile}", admin(profile)},
	}
}

func (g *Gateway) route(mux *http.ServeMux) {
	allowed := map[string]string{inboundPath: "POST"}
	for _, r := range g.routes() {
		mux.Handle(r.method+" "+r.path, g.serve(r.handle))
		if allowed[r.path] != "" {
			allowed[r.path] += ", "
		}
		allowed[r.path] += r.method
	}
	mux.HandleFunc("POST "+inboundPath, g.receive)
	g.routeMCP(mux)
	g.routeConsole(mux)
	for path, methods := range allowed {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", methods)
			refuse(w, api.WrongMethod.Errorf("%s takes %s", path, methods))
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, api.NotFound.Errorf("there is nothing at this path"))
	})
}
