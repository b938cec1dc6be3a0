package mcp

import (
	"log/slog"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/mcpclient"
	"github.com/rein-harness/rein/internal/reintest"
)

// pooled returns a stand-in on stdio, and a function that calls its tool through a pool with that idle time.
func pooled(t testing.TB, idle time.Duration) (standIn, func(args string) mcpclient.Reply) {
	server, entry := onStdio(t)
	servers, err := manifest.Servers(manifest.Bundle{Text: using(entry, "")})
	reintest.Must(t, err)
	tools, err := mcpclient.List(t.Context(), servers[0])
	reintest.Must(t, err)
	pool := mcpclient.NewPool(slog.New(slog.DiscardHandler), idle)
	t.Cleanup(pool.Close)
	return server, func(args string) mcpclient.Reply {
		return pool.Call(t.Context(), &manifest.Remote{Server: servers[0], Pinned: tools[0]}, event.JSON(args), nil)
	}
}

func TestAnIdleServerIsStoppedAndStartedAgainWhenNeeded(t *testing.T) {
	server, call := pooled(t, time.Millisecond)
	for range 2 {
		equal(t, "fault", call(`{}`).Fault, (*mcpclient.Fault)(nil))
		reintest.Eventually(t, "the server has ended", func() bool { return gone(server.pid()) })
	}
	equal(t, "starts, with the one that listed", len(server.lines("starts")), 3)
}

func TestAServerThatKeepsFailingIsStartedLessAndLessOften(t *testing.T) {
	server, call := pooled(t, time.Hour)
	server.set(t, "broken", "no database")
	reintest.Eventually(t, "the pause has doubled", func() bool {
		starts := server.read("starts")
		reply := call(`{}`)
		if reply.Sent || reply.Fault.Pause > 0 && server.read("starts") != starts {
			t.Fatalf("it was started or called during its pause: %+v", reply)
		}
		return reply.Fault.Pause > 400*time.Millisecond
	})
	server.set(t, "broken", "")
	reintest.Eventually(t, "it answers again", func() bool { return call(`{}`).Result != nil })
}

func TestAMessageOverTheLimitFailsItsCallAndNoLaterOne(t *testing.T) {
	_, call := pooled(t, time.Hour)
	reply := call(`{"bytes":68000000}`)
	equal(t, "sent", reply.Sent, true)
	contains(t, reply.Fault.Cause, "over the limit of 64 MiB")
	equal(t, "the next call's fault", call(`{}`).Fault, (*mcpclient.Fault)(nil))
}
