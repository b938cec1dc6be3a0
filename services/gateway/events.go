package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/screen"
)

func (g *Gateway) taskEvents(ctx context.Context, r request) error {
	it, err := g.find(ctx, r)
	if err != nil {
		return err
	}
	var cursor bus.Cursor
	events, err := g.conn.Events(ctx, it, &cursor)
	if err != nil {
		return err
	}
	visible := screen.New(r.who.Oversees(it.Tenant, api.RoleAuditor))
	if !strings.Contains(r.Header.Get("Accept"), "text/event-stream") {
		return r.reply(http.StatusOK, append(visible.Pass(events), visible.Rest()...))
	}

	// A client that comes back names the last event that it had.
	had := r.Header.Get("Last-Event-ID")
	if n := len(events); it.Status.Ended() && n > 0 && events[n-1].ID == had {
		r.w.WriteHeader(http.StatusNoContent) // at which a browser stops coming back
		return nil
	}
	r.w.Header().Set("Content-Type", "text/event-stream")
	r.w.Header().Set("Cache-Control", "no-store")
	// Once the stream has begun there is no way to refuse: it ends, and the client comes back.
	for err == nil {
		shown := visible.Pass(events)
		if it.Status.Ended() {
			shown = append(shown, visible.Rest()...)
		}
		for i, e := range shown {
			if e.ID == had {
				shown = shown[i+1:]
				break
			}
		}
		if err = stream(r.w, shown); err != nil || it.Status.Ended() || g.stopping.Err() != nil {
			break
		}
		seen := it.Events
		if it, err = g.await(ctx, it, 15*time.Second, func(_ event.Status, events int) bool { return events > seen }); err == nil {
			events, err = g.conn.Events(ctx, it, &cursor)
		}
	}
	return nil //nolint:nilerr // see above
}

// stream sends events, or a comment that keeps the connection open.
func stream(w http.ResponseWriter, events []*event.Event) error {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(time.Minute))
	if len(events) == 0 {
		_, _ = fmt.Fprint(w, ":\n\n") // Flush reports a failure
	}
	for _, e := range events {
		body, err := event.Marshal(e)
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(w, "id: %s\ndata: %s\n\n", e.ID, body)
	}
	return control.Flush()
}
