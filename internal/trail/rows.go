package trail

import (
	"github.com/ClickHouse/ch-go/proto"

	"github.com/rein-harness/rein/internal/pack"
)

// eventRows collects rows of rein.events.
type eventRows struct {
	columns proto.Input

	time                                                      proto.ColDateTime64
	id, user, task, conversation, action, data, salt, problem proto.ColStr
	kind, source, spec, tenant, agent, agentVersion, log      *labels
	tool, origin, decision, rule, status, verdict             *labels
	payloadHash                                               proto.ColFixedStr32
	partition                                                 proto.ColUInt16
	seq                                                       proto.ColUInt64
	position, valueStart, valueLength                         proto.ColUInt32

	summarizer summarizer
}

type labels = proto.ColLowCardinality[string]

// addLabels appends a column of few distinct strings.
func addLabels(columns *proto.Input, name string) *labels {
	column := new(proto.ColStr).LowCardinality()
	*columns = append(*columns, proto.InputColumn{Name: name, Data: column})
	return column
}

func newEventRows() *eventRows {
	r := new(eventRows)
	r.columns = proto.Input{
		{Name: "time", Data: r.time.WithPrecision(proto.PrecisionMicro)},
		{Name: "id", Data: &r.id},
		{Name: "user", Data: &r.user},
		{Name: "task_id", Data: &r.task},
		{Name: "conversation_id", Data: &r.conversation},
		{Name: "action_id", Data: &r.action},
		{Name: "data", Data: &r.data},
		{Name: "salt", Data: &r.salt},
		{Name: "payload_hash", Data: &r.payloadHash},
		{Name: "problem", Data: &r.problem},
		{Name: "partition", Data: &r.partition},
		{Name: "seq", Data: &r.seq},
		{Name: "position", Data: &r.position},
		{Name: "value_start", Data: &r.valueStart},
		{Name: "value_length", Data: &r.valueLength},
	}
	r.kind = addLabels(&r.columns, "type")
	r.source = addLabels(&r.columns, "source")
	r.spec = addLabels(&r.columns, "specversion")
	r.tenant = addLabels(&r.columns, "tenant")
	r.agent = addLabels(&r.columns, "agent")
	r.agentVersion = addLabels(&r.columns, "agent_version")
	r.log = addLabels(&r.columns, "log")
	r.tool = addLabels(&r.columns, "tool")
	r.origin = addLabels(&r.columns, "origin")
	r.decision = addLabels(&r.columns, "decision")
	r.rule = addLabels(&r.columns, "rule")
	r.status = addLabels(&r.columns, "status")
	r.verdict = addLabels(&r.columns, "verdict")
	return r
}

//nolint:gosec // partitions are few, and a pack is at most a few megabytes
func (r *eventRows) add(log string, c pack.Commit, position int) {
	e := c.Events[position]
	r.time.AppendRaw(proto.DateTime64(e.Time.UnixMicro()))
	r.id.Append(e.ID)
	r.kind.Append(string(e.Type))
	r.source.Append(e.Source)
	r.spec.Append(e.SpecVersion)
	r.tenant.Append(e.Tenant)
	r.user.Append(e.User)
	r.task.Append(e.Task)
	r.conversation.Append(e.Conversation)
	r.agent.Append(e.Agent)
	r.agentVersion.Append(e.AgentVersion)
	r.action.Append(e.Action)
	r.data.AppendBytes(e.Raw)
	r.salt.Append(e.Salt)
	r.payloadHash.Append(c.Payloads[position])
	r.problem.Append(e.Problem)
	r.log.Append(log)
	r.partition.Append(uint16(c.Partition))
	r.seq.Append(c.Seq)
	r.position.Append(uint32(position))

	s := r.summarizer.summarize(e)
	r.tool.Append(s.tool)
	r.origin.Append(s.origin)
	r.decision.Append(s.decision)
	r.rule.Append(s.rule)
	r.status.Append(s.status)
	r.verdict.Append(s.verdict)
	r.valueStart.Append(uint32(s.valueStart))
	r.valueLength.Append(uint32(s.valueLength))
}

// packRows collects rows of rein.packs.
type packRows struct {
	columns proto.Input

	log, service, certificate *labels
	partition                 proto.ColUInt16
	seq, epoch, number        proto.ColUInt64
	prev, hash                proto.ColFixedStr32
	signature                 proto.ColFixedStr64
	events                    proto.ColUInt32
}

func newPackRows() *packRows {
	r := new(packRows)
	r.columns = proto.Input{
		{Name: "partition", Data: &r.partition},
		{Name: "seq", Data: &r.seq},
		{Name: "epoch", Data: &r.epoch},
		{Name: "number", Data: &r.number},
		{Name: "prev", Data: &r.prev},
		{Name: "hash", Data: &r.hash},
		{Name: "signature", Data: &r.signature},
		{Name: "events", Data: &r.events},
	}
	r.log = addLabels(&r.columns, "log")
	r.service = addLabels(&r.columns, "service")
	r.certificate = addLabels(&r.columns, "certificate")
	return r
}

//nolint:gosec // partitions are few, and a pack is at most a few megabytes
func (r *packRows) add(log string, c pack.Commit) {
	var signature [64]byte
	copy(signature[:], c.Signature)
	r.log.Append(log)
	r.partition.Append(uint16(c.Partition))
	r.seq.Append(c.Seq)
	r.service.Append(string(c.Service))
	r.epoch.Append(c.Epoch)
	r.number.Append(c.Number)
	r.prev.Append(c.Prev)
	r.hash.Append(c.Hash)
	r.certificate.Append(c.Certificate)
	r.signature.Append(signature)
	r.events.Append(uint32(len(c.Events)))
}
