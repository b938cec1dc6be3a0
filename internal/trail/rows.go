package trail

import (
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/rein-harness/rein/internal/pack"
)

// rows collects values of T as rows of one table.
type rows[T any] struct {
	block
	cells []func(*T)
}

func (r *rows[T]) add(row *T) {
	for _, cell := range r.cells {
		cell(row)
	}
}

func (r *rows[T]) column(name string, data proto.ColInput, cell func(*T)) {
	r.columns, r.cells = append(r.columns, proto.InputColumn{Name: name, Data: data}), append(r.cells, cell)
}

func (r *rows[T]) text(name string, of func(*T) string) {
	c := new(proto.ColStr)
	r.column(name, c, func(row *T) { c.Append(of(row)) })
}

func (r *rows[T]) bytes(name string, of func(*T) []byte) {
	c := new(proto.ColStr)
	r.column(name, c, func(row *T) { c.AppendBytes(of(row)) })
}

// label is a column of few distinct strings.
func (r *rows[T]) label(name string, of func(*T) string) {
	c := new(proto.ColStr).LowCardinality()
	r.column(name, c, func(row *T) { c.Append(of(row)) })
}

func (r *rows[T]) time(name string, of func(*T) time.Time) {
	c := new(proto.ColDateTime64).WithPrecision(proto.PrecisionMicro)
	r.column(name, c, func(row *T) { c.AppendRaw(proto.DateTime64(of(row).UnixMicro())) })
}

func (r *rows[T]) count(name string, of func(*T) int) {
	fixed(r, name, new(proto.ColUInt32), func(row *T) uint32 { return uint32(min(max(of(row), 0), 1<<31-1)) })
}

func (r *rows[T]) flag(name string, of func(*T) bool) { fixed(r, name, new(proto.ColBool), of) }

// fixed is a column whose values all have one size.
func fixed[T, V any](r *rows[T], name string, c interface {
	proto.ColInput
	Append(V)
}, of func(*T) V,
) {
	r.column(name, c, func(row *T) { c.Append(of(row)) })
}

// placed adds the columns that say where in a log a row belongs.
func (r *rows[T]) placed(of func(*T) spot) {
	r.label("log", func(row *T) string { return of(row).log })
	fixed(r, "partition", new(proto.ColUInt16), func(row *T) uint16 { return uint16(of(row).partition) }) //nolint:gosec // partitions are few
	fixed(r, "seq", new(proto.ColUInt64), func(row *T) uint64 { return of(row).seq })
}

func newEventRows() *rows[eventRow] {
	r := &rows[eventRow]{block: block{table: "events"}}
	var z summarizer
	r.cells = append(r.cells, func(e *eventRow) { e.summary = z.summarize(e.Event) })
	r.placed(func(e *eventRow) spot { return e.spot })
	fixed(r, "position", new(proto.ColUInt32), func(e *eventRow) uint32 { return e.position })
	r.time("time", func(e *eventRow) time.Time { return e.Time })
	r.text("id", func(e *eventRow) string { return e.ID })
	r.label("type", func(e *eventRow) string { return string(e.Type) })
	r.label("source", func(e *eventRow) string { return e.Source })
	r.label("specversion", func(e *eventRow) string { return e.SpecVersion })
	r.label("tenant", func(e *eventRow) string { return e.Tenant })
	r.text("user", func(e *eventRow) string { return e.User })
	r.text("task_id", func(e *eventRow) string { return e.Task })
	r.text("conversation_id", func(e *eventRow) string { return e.Conversation })
	r.label("agent", func(e *eventRow) string { return e.Agent })
	r.label("agent_version", func(e *eventRow) string { return e.AgentVersion })
	r.text("action_id", func(e *eventRow) string { return e.Action })
	r.bytes("data", func(e *eventRow) []byte { return e.Raw })
	r.text("salt", func(e *eventRow) string { return e.Salt })
	fixed(r, "payload_hash", new(proto.ColFixedStr32), func(e *eventRow) [32]byte { return e.payloadHash })
	r.text("problem", func(e *eventRow) string { return e.Problem })
	fixed(r, "redaction", new(proto.ColUInt8), func(e *eventRow) uint8 { return e.redaction })
	r.text("seal", func(e *eventRow) string { return e.seal })
	r.label("tool", func(e *eventRow) string { return e.tool })
	r.label("origin", func(e *eventRow) string { return e.origin })
	r.label("decision", func(e *eventRow) string { return e.decision })
	r.label("rule", func(e *eventRow) string { return e.rule })
	r.label("status", func(e *eventRow) string { return e.status })
	r.label("verdict", func(e *eventRow) string { return e.verdict })
	r.text("result_sha256", func(e *eventRow) string { return e.stored })
	r.count("value_start", func(e *eventRow) int { return e.valueStart })
	r.count("value_length", func(e *eventRow) int { return e.valueLength })
	return r
}

// packRow is a row of rein.packs.
type packRow struct {
	log string
	pack.Commit
}

func (p *packRow) spot() spot { return spot{stream{p.log, p.Partition}, p.Seq} }

func newPackRows() *rows[packRow] {
	r := &rows[packRow]{block: block{table: "packs"}}
	r.placed((*packRow).spot)
	r.label("service", func(p *packRow) string { return string(p.Service) })
	fixed(r, "epoch", new(proto.ColUInt64), func(p *packRow) uint64 { return p.Epoch })
	fixed(r, "number", new(proto.ColUInt64), func(p *packRow) uint64 { return p.Number })
	fixed(r, "prev", new(proto.ColFixedStr32), func(p *packRow) [32]byte { return p.Prev })
	fixed(r, "hash", new(proto.ColFixedStr32), func(p *packRow) [32]byte { return p.Hash })
	r.label("certificate", func(p *packRow) string { return p.Certificate })
	fixed(r, "signature", new(proto.ColFixedStr64), func(p *packRow) [64]byte { return [64]byte(p.Signature) })
	r.count("events", func(p *packRow) int { return len(p.Events) })
	r.bytes("event_hashes", func(p *packRow) []byte { return p.Hashes })
	ids := new(proto.ColStr).Array()
	var spare []string
	r.column("event_ids", ids, func(p *packRow) {
		spare = spare[:0]
		for _, e := range p.Events {
			spare = append(spare, e.ID)
		}
		ids.Append(spare)
	})
	return r
}

// owned adds the columns that say whose task a row sums up.
func (r *rows[T]) owned(of func(*T) *course) {
	r.label("tenant", func(row *T) string { return of(row).Tenant })
	r.text("user", func(row *T) string { return of(row).User })
	r.label("agent", func(row *T) string { return of(row).Agent })
	r.label("agent_version", func(row *T) string { return of(row).AgentVersion })
	r.text("task_id", func(row *T) string { return of(row).Task })
	fixed(r, "revision", new(proto.ColUInt64), func(row *T) uint64 { return of(row).revision })
}

func newStepRows() *rows[step] {
	r := &rows[step]{block: block{table: "steps"}}
	r.owned(func(s *step) *course { return s.task })
	r.time("time", func(s *step) time.Time { return s.closed })
	r.text("action_id", func(s *step) string { return s.id })
	r.flag("is_action", func(s *step) bool { return s.origin != "" })
	r.label("tool", func(s *step) string { return s.tool })
	r.label("origin", func(s *step) string { return string(s.origin) })
	r.label("status", func(s *step) string { return string(s.status) })
	r.label("code", func(s *step) string { return s.code })
	r.label("rule", func(s *step) string { return s.rule })
	r.label("verdict", func(s *step) string { return string(s.verdict) })
	r.count("checks", func(s *step) int { return s.checks })
	r.count("attempts", func(s *step) int { return s.attempts })
	r.flag("fault", func(s *step) bool { return s.fault })
	r.flag("write", func(s *step) bool { return s.write })
	r.flag("in_workspace", func(s *step) bool { return s.inWorkspace })
	r.flag("held", func(s *step) bool { return s.ms[waiting] >= 0 })
	for i, name := range stages {
		fixed(r, name+"_ms", new(proto.ColFloat32), func(s *step) float32 { return float32(s.ms[i]) })
	}
	r.label("provider", func(s *step) string { return s.provider })
	r.label("model", func(s *step) string { return s.model })
	r.count("input_tokens", func(s *step) int { return int(s.usage.InputTokens) })
	r.count("cached_input_tokens", func(s *step) int { return int(s.usage.CachedInputTokens) })
	r.count("output_tokens", func(s *step) int { return int(s.usage.OutputTokens) })
	fixed(r, "cost_usd", new(proto.ColFloat64), func(s *step) float64 { return s.usage.CostUSD })
	r.flag("cost_unknown", func(s *step) bool { return s.usage.CostUnknown })
	return r
}

func newTaskRows() *rows[course] {
	r := &rows[course]{block: block{table: "task_states"}}
	r.owned(func(c *course) *course { return c })
	r.time("started", func(c *course) time.Time { return c.started })
	r.time("time", func(c *course) time.Time { return c.moved })
	r.label("status", func(c *course) string { return string(c.status) })
	r.label("stop_reason", func(c *course) string { return c.stopReason })
	r.text("input", func(c *course) string { return c.input })
	r.flag("ended", func(c *course) bool { return c.status.Ended() })
	r.flag("outside", func(c *course) bool { return c.outside })
	r.flag("aided", func(c *course) bool { return c.aided })
	r.count("turns", func(c *course) int { return c.spend.Turns })
	r.count("tool_calls", func(c *course) int { return c.spend.ToolCalls })
	fixed(r, "tokens", new(proto.ColUInt64), func(c *course) uint64 {
		return uint64(max(0, c.spend.InputTokens+c.spend.CachedInputTokens+c.spend.OutputTokens))
	})
	fixed(r, "cost_usd", new(proto.ColFloat64), func(c *course) float64 { return c.spend.CostUSD })
	fixed(r, "duration_ms", new(proto.ColFloat64), func(c *course) float64 { return between(c.started, c.moved) })
	fixed(r, "worked_ms", new(proto.ColFloat64), func(c *course) float64 { return c.workedMS })
	return r
}
