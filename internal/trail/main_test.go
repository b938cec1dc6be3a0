package trail

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/engine"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/pack"
)

// server is the one engine that the package's tests share, in turn.
var server *engine.Engine

func TestMain(m *testing.M) {
	engine.RunChild()
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	dir, err := os.MkdirTemp("", "rein-trail")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if server, err = engine.Start(context.Background(), dir, slog.Default()); err != nil {
		return err
	}
	defer func() { _ = server.Close() }()
	if err := server.Ready(context.Background()); err != nil {
		return err
	}
	m.Run()
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB) *Store {
	t.Helper()
	s, err := Open(server.WriterDSN())
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// fresh returns a store with empty tables.
func fresh(t testing.TB) *Store {
	t.Helper()
	s := open(t)
	must(t, s.conn.Exec(t.Context(), "DROP DATABASE IF EXISTS rein SYNC"))
	must(t, s.Migrate(t.Context()))
	return s
}

// ask returns the reader's result as JSON.
func ask(t testing.TB, sql string) string {
	t.Helper()
	table, err := Query(t.Context(), server.ReaderDSN(), sql)
	must(t, err)
	encoded, err := table.MarshalJSON()
	must(t, err)
	return string(encoded)
}

func expect(t testing.TB, sql, want string) {
	t.Helper()
	if got := ask(t, sql); got != want {
		t.Errorf("%s\n got %s\nwant %s", sql, got, want)
	}
}

// journal writes a signed log, and keeps its commits as a reader would open them.
type journal struct {
	t        testing.TB
	root     ed25519.PrivateKey
	verifier *keys.Verifier
	signers  map[event.Service]keys.Signer
	chain    pack.Chain
	now      time.Time
	commits  []pack.Commit
}

func newJournal(t testing.TB) *journal {
	public, root, err := ed25519.GenerateKey(nil)
	must(t, err)
	j := &journal{
		t: t, root: root, verifier: keys.NewVerifier(public), signers: map[event.Service]keys.Signer{}, chain: pack.Chain{},
		now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC),
	}
	for _, service := range event.Services {
		j.signers[service] = keys.Certify(root, service, 1)
	}
	return j
}

func scope(task string) event.Scope {
	return event.Scope{Task: task, Tenant: "acme", User: "ann", Conversation: "conv_" + task, Agent: "refunds", AgentVersion: "9f2c41d07be3"}
}

// commit appends one pack, which may hold events that by has no right to write.
func (j *journal) commit(by event.Service, events ...*event.Event) {
	j.t.Helper()
	var parts [][]byte
	for _, e := range events {
		part, err := pack.Encode(writerOf(e.Data), []*event.Event{e})
		must(j.t, err)
		parts = append(parts, part)
	}
	header := pack.Seal(j.signers[by], 0, 1, j.chain[by], events).Header()
	p, err := pack.Open(j.verifier, 0, by, func(name string) string { return strings.Join(header[name], "") }, pack.Body(parts))
	must(j.t, err)
	c := pack.Commit{Pack: p, Seq: uint64(len(j.commits)) + 1}
	must(j.t, j.chain.Extend(c))
	j.commits = append(j.commits, c)
}

// add appends each payload in a pack of its own, a millisecond after the last.
func (j *journal) add(s event.Scope, action string, payloads ...event.Data) {
	j.t.Helper()
	for _, data := range payloads {
		j.commit(writerOf(data), event.New(s, action, j.now, data))
		j.now = j.now.Add(time.Millisecond)
	}
}

// store returns a store with empty tables, which signs as the journal's auditor and finds every large result.
func (j *journal) store() *Store {
	s := fresh(j.t)
	s.Signer = j.signers[event.Auditor]
	s.Result = func(context.Context, int, *event.Event, string) ([]byte, error) { return []byte(largeResult), nil }
	return s
}

const largeResult = `"a large result"`

func large() *event.Executed {
	return &event.Executed{Status: event.OK, Attempts: 1, Stored: &event.Stored{SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(largeResult))), Preview: "a large"}}
}

// verify checks the trail with the reader's login, against a NATS in which the auditor has passed the whole journal.
func (j *journal) verify() *Proof {
	j.t.Helper()
	end := uint64(len(j.commits))
	return j.verifyAt(pack.Reach{Audited: end, Last: end, Chain: j.chain})
}

func (j *journal) verifyAt(reach pack.Reach) *Proof {
	j.t.Helper()
	reader, err := Open(server.ReaderDSN())
	must(j.t, err)
	defer func() { must(j.t, reader.Close()) }()
	proof, err := reader.Verify(j.t.Context(), j.verifier, func(context.Context) (*pack.Anchor, error) {
		return &pack.Anchor{Log: "log", Partitions: []pack.Reach{reach}}, nil
	})
	must(j.t, err)
	return proof
}

func writerOf(data event.Data) event.Service {
	for _, service := range event.Writers {
		if event.MayWrite(service, data) {
			return service
		}
	}
	return ""
}

// echo is the four events of a plain action.
func echo(n int) []event.Data {
	args := event.JSON(fmt.Sprintf(`{"n":%d,"text":"%s"}`, n, event.NewID("order ")))
	return []event.Data{
		&event.Proposed{Origin: event.FromModel, Tool: "echo", Args: args, CallID: event.NewID("call_"), Turn: &event.Turn{
			Number: n % 10, Provider: "script", Usage: event.Usage{InputTokens: int64(n % 4000), OutputTokens: 40}, DurationMS: float64(n%997) / 1000,
		}},
		&event.Decided{Decision: event.Allow, Digest: event.NewID("") + event.NewID(""), Read: true, Expires: time.UnixMicro(1772366400e6 + int64(n)*97).UTC()},
		&event.Executed{Status: event.OK, Result: args, Attempts: 1, DurationMS: float64(n%991) / 1000},
		&event.Verified{Status: event.OK, Verdict: event.Pass, Checks: 1},
	}
}
