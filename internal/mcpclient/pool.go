package mcpclient

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
)

// A server that keeps failing is started again after a pause that doubles between these.
const (
	firstPause = 200 * time.Millisecond
	lastPause  = 10 * time.Second
)

// Pool shares one connection to each server among all calls. It is safe for concurrent use.
type Pool struct {
	log  *slog.Logger
	idle time.Duration
	// life ends at Close, and work counts the connections that have yet to end.
	life context.Context
	end  context.CancelFunc
	work sync.WaitGroup

	mu sync.Mutex
	// links holds the latest link to each server, by its settings, so that versions of an agent share it.
	links map[string]*link
}

// link is one life of a connection. All but what ready announces is guarded by Pool.mu.
type link struct {
	ready   chan struct{}
	session *session
	err     error

	calls int
	timer *time.Timer
	// A link that is down takes no more calls, and is closed once it has none.
	down  bool
	close context.CancelFunc
	// failures counts the links in a row that went down without an answer, and next is when another may start.
	failures int
	next     time.Time
}

// NewPool returns a pool that starts a server at its first call, and stops it when it has had none for idle.
func NewPool(log *slog.Logger, idle time.Duration) *Pool {
	life, end := context.WithCancel(context.Background())
	return &Pool{log: log, idle: idle, life: life, end: end, links: map[string]*link{}}
}

// Close stops every server. No call may follow it.
func (p *Pool) Close() {
	p.end()
	p.work.Wait()
}

// Call sends a call at most once, and only to a tool that is as it was pinned.
func (p *Pool) Call(ctx context.Context, tool *manifest.Remote, args event.JSON, meta mcp.Meta) Reply {
	reply, stale := p.try(ctx, tool, args, meta)
	if stale { // nothing was sent, and the server may only have restarted
		reply, _ = p.try(ctx, tool, args, meta)
	}
	return reply
}

func (p *Pool) try(ctx context.Context, tool *manifest.Remote, args event.JSON, meta mcp.Meta) (reply Reply, stale bool) {
	l, fault := p.take(tool.Server)
	if fault != nil {
		return Reply{Fault: fault}, false
	}
	defer p.release(l)
	select {
	case <-l.ready:
	case <-ctx.Done():
		return Reply{Fault: &Fault{Cause: "it is still starting"}}, false
	}
	if fault, failed := errors.AsType[*Fault](l.err); failed {
		return Reply{Fault: fault}, false
	}
	reply = l.session.call(ctx, tool.Pinned, args, meta)

	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case reply.Fault == nil && !l.down:
		l.failures = 0
	case reply.Fault == nil || reply.Sent:
	case ctx.Err() == nil:
		p.fail(l, tool.Server, reply.Fault)
		return reply, true
	case errors.Is(ctx.Err(), context.DeadlineExceeded) && l.calls == 1: // with other calls it may only be busy
		p.fail(l, tool.Server, reply.Fault)
	}
	return reply, false
}

// take returns the link to a server, which may still be starting.
func (p *Pool) take(server *manifest.Server) (*link, *Fault) {
	settings, _ := event.Marshal(server) // text always encodes
	key := string(settings)
	p.mu.Lock()
	defer p.mu.Unlock()
	last := p.links[key]
	if last != nil && !last.down {
		last.calls++
		return last, nil
	}
	l := &link{ready: make(chan struct{}), calls: 1}
	if last != nil {
		if pause := time.Until(last.next); pause > 0 {
			return nil, &Fault{Cause: "it keeps failing, and will be tried again shortly", Pause: pause}
		}
		l.failures = last.failures
	}
	var life context.Context
	life, l.close = context.WithCancel(p.life)
	l.timer = time.AfterFunc(p.idle, func() { p.expire(key, l) })
	p.links[key] = l
	p.work.Go(func() { p.keep(life, l, server) })
	return l, nil
}

// keep connects apart from any call, so that one which gives up does not waste a slow start.
func (p *Pool) keep(life context.Context, l *link, server *manifest.Server) {
	s, err := connect(life, server)
	if fault, failed := errors.AsType[*Fault](err); failed {
		p.mu.Lock()
		p.fail(l, server, fault)
		p.mu.Unlock()
	}
	l.session, l.err = s, err
	if close(l.ready); err != nil {
		return
	}
	defer s.close()
	defer context.AfterFunc(life, s.close)()
	if err := s.Wait(); life.Err() == nil {
		fault := s.fault(errors.Join(err, mcp.ErrConnectionClosed))
		p.mu.Lock()
		defer p.mu.Unlock()
		p.fail(l, server, fault)
	}
}

// fail takes a link down. The first failure costs no pause.
func (p *Pool) fail(l *link, server *manifest.Server, fault *Fault) {
	if l.down {
		return
	}
	p.log.Warn("an MCP server failed, and its next call starts it again", "server", server.Name, "cause", fault.Cause, "stderr", fault.Stderr)
	if l.failures > 0 {
		l.next = time.Now().Add(min(firstPause<<min(l.failures-1, 10), lastPause))
	}
	l.down, l.failures = true, l.failures+1
}

func (p *Pool) release(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.calls--; l.calls == 0 && l.down {
		l.close()
	}
	l.timer.Reset(p.idle)
}

// expire stops a server that nothing has called for a while, such as one that no manifest names any more.
func (p *Pool) expire(key string, l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.calls > 0 {
		return
	}
	l.down = true
	if l.close(); p.links[key] == l {
		delete(p.links, key)
	}
}
