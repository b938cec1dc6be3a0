package bus_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rein-harness/rein/internal/broker"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/engine"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/pack"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/task"
)

func TestMain(m *testing.M) {
	engine.RunChild()
	m.Run()
}

var quiet = slog.New(slog.DiscardHandler)

// site is a real server with its keys.
type site struct {
	t      *testing.T
	dir    string
	creds  []keys.Credential
	server atomic.Pointer[broker.Embedded]
	addr   atomic.Value
}

func newSite(t *testing.T) *site {
	creds, err := keys.Folder(t.TempDir()).Init()
	reintest.Must(t, err)
	s := &site{t: t, dir: t.TempDir(), creds: creds}
	s.restart()
	t.Cleanup(func() { s.server.Load().Close() })
	return s
}

func (s *site) restart() {
	if old := s.server.Load(); old != nil {
		old.Close()
	}
	server, err := broker.Start(s.dir, "127.0.0.1", 0, s.creds, quiet)
	reintest.Must(s.t, err)
	s.server.Store(server)
	s.addr.Store(server.Addr())
}

func (s *site) signer(service event.Service) keys.Signer {
	return s.creds[slices.IndexFunc(s.creds, func(c keys.Credential) bool { return c.Service == service })].Signer
}

// process is a bus with a link of its own. Each takes itself for the only one, so no lease keeps two apart.
type process struct {
	*bus.Bus
	*link
	t *testing.T
}

// eager snapshots and trims whenever it may.
var eager = bus.Options{SnapshotBytes: 1, KeepBytes: 1}

func (s *site) process(opts bus.Options) *process {
	l := &link{site: s}
	opts.URL, opts.Credentials, opts.Log, opts.Sole = "nats://"+s.addr.Load().(string), s.creds, quiet, true
	opts.NATS = []nats.Option{nats.SetCustomDialer(l), nats.ReconnectWait(5 * time.Millisecond), nats.ReconnectJitter(0, 0)}
	b, err := bus.Open(s.t.Context(), opts)
	reintest.Must(s.t, err)
	s.t.Cleanup(b.Close)
	return &process{b, l, s.t}
}

// background runs until stop is called or the test ends.
func (p *process) background(run func(ctx context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { run(ctx) })
	stop = func() { cancel(); wg.Wait() }
	p.t.Cleanup(stop)
	return stop
}

type idle struct{}

func (idle) Owed(_ *task.Task, _ time.Time, jobs []string) ([]string, time.Time) {
	return jobs, time.Time{}
}
func (idle) Do(context.Context, bus.Job) error { return nil }

// own takes the partition for one epoch: once fenced, it does not take it back.
func (p *process) own(service event.Service) (shard *bus.Shard, leave func()) {
	owned := make(chan *bus.Shard, 1)
	leave = p.background(func(ctx context.Context) {
		ctx, once := context.WithCancel(ctx)
		defer once()
		_ = p.As(service).Serve(ctx, bus.Duties{Worker: idle{}, Concurrency: 1, Beside: func(serving context.Context, s *bus.Shard) {
			owned <- s
			<-serving.Done()
			once()
		}})
	})
	reintest.Eventually(p.t, "the partition is owned", func() bool { return len(owned) > 0 })
	return <-owned, leave
}

// follow returns the gateway's connection, which folds the log from now on.
func (p *process) follow() *bus.Conn {
	conn := p.As(event.Gateway)
	stop, err := conn.FollowAll(p.t.Context())
	reintest.Must(p.t, err)
	p.t.Cleanup(stop)
	return conn
}

// audit drains the log into sink.
func (p *process) audit(sink bus.Sink) (stop func()) {
	return p.background(func(ctx context.Context) { _ = p.As(event.Auditor).Drain(ctx, sink) })
}

func discard(context.Context, []pack.Commit) error { return nil }

func (p *process) stored() (commits []pack.Commit) {
	reintest.Eventually(p.t, "the log is read", func() bool {
		var err error
		commits, err = p.As(event.Gatekeeper).Stored(p.t.Context())
		return err == nil
	})
	return commits
}

// trimPast grows the log until it no longer holds seq.
func (p *process) trimPast(gatekeeper *bus.Shard, seq uint64) {
	reintest.Eventually(p.t, fmt.Sprint("the log is trimmed past ", seq), func() bool {
		reintest.Must(p.t, gatekeeper.Append(filler()))
		_, err := p.message(seq)
		return err != nil
	})
}

func (p *process) message(seq uint64) (*nats.Msg, error) {
	stream, err := p.As(event.Gatekeeper).JetStream().Stream(p.t.Context(), "REIN_LOG")
	reintest.Must(p.t, err)
	msg, err := stream.GetMsg(p.t.Context(), seq)
	if err != nil {
		return nil, err
	}
	return &nats.Msg{Subject: msg.Subject, Header: msg.Header, Data: msg.Data}, nil
}

func scope(id string) event.Scope { return event.Scope{Task: id, Tenant: "acme", User: "ann"} }

func about(id string, data event.Data) *event.Event {
	return event.New(scope(id), "", time.Now(), data)
}

func admit(id string) *event.Event {
	limits := event.Limits{MaxTurns: 9, MaxTaskTokens: 9, MaxSameFailure: 9}
	return about(id, &event.Admitted{Input: "input of " + id, Request: id, Limits: limits})
}

// filler takes room in the log and none in the fold.
func filler() *event.Event {
	return about("", &event.Refused{Code: "filler", Reason: strings.Repeat("x", 2000)})
}

// admitted lists the tasks that commits admit, in order.
func admitted(commits []pack.Commit) (ids []string) {
	for _, commit := range commits {
		if commit.Pack == nil {
			continue
		}
		for _, e := range commit.Events {
			if e.Data != nil && e.Type == event.TaskAdmitted {
				ids = append(ids, e.Task)
			}
		}
	}
	return ids
}

// folded returns all that a reader's fold holds once it has caught up, as text.
func folded(t *testing.T, conn *bus.Conn) (text string) {
	t.Helper()
	reintest.Eventually(t, "the reader has caught up", func() bool { return conn.CatchUp(t.Context()) == nil })
	conn.Each(func(p *task.Partition) { text = dump(t, p) })
	return text
}

func dump(t *testing.T, p *task.Partition) string {
	snapshot := p.Snapshot()
	slices.SortFunc(snapshot.Tasks, func(a, b *task.Task) int { return strings.Compare(a.Task, b.Task) })
	text, err := event.Marshal(snapshot)
	reintest.Must(t, err)
	return string(text)
}
