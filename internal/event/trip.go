package event

// Response is what a trip does for as long as it stands.
type Response string

// The responses.
const (
	// Freeze stops the tasks in flight, and rejects new ones.
	Freeze       Response = "freeze"
	FreezeTool   Response = "freeze_tool"
	FreezeWrites Response = "freeze_writes"
	// OpenBreaker denies a tool but for a probe now and then. A probe that is answered resets it.
	OpenBreaker Response = "open_breaker"
	Pause       Response = "pause"
	TimeOut     Response = "time_out"
	RollBack    Response = "roll_back"
	Alert       Response = "alert"
)

// The built-in wires. A wire of the user's own SQL goes by its id.
const (
	WireFreeze     = "freeze"
	WireHost       = CodeHostNotAllowed
	WireBreaker    = "tool_breaker"
	WireWriteSurge = "write_surge"
	WireTaskCost   = "task_cost"
	WireTaskTime   = "task_time"
	WirePassRate   = "pass_rate"
	// WireBroken reports that the query of another wire fails.
	WireBroken = "broken_query"
)

// Wires lists the built-in wires.
var Wires = []string{WireFreeze, WireHost, WireBreaker, WireWriteSurge, WireTaskCost, WireTaskTime, WirePassRate, WireBroken}

// Target is what a trip applies to. An empty part stands for all.
type Target struct {
	Tenant string `json:"tenant,omitempty"`
	Agent  string `json:"agent,omitempty"`
	Tool   string `json:"tool,omitempty"`
	Task   string `json:"task,omitempty"`
	// Version is the one that a rollback withdraws, or whose query is broken.
	Version string `json:"version,omitempty"`
}

// Tripped is a wire that has tripped, or a person's freeze. Each partition logs it under the same ID.
type Tripped struct {
	ID       string   `json:"id"`
	Wire     string   `json:"wire"`
	Response Response `json:"response"`
	Target
	Reason string `json:"reason"`
	// Evidence is the figures that the wire saw, or the rows of its query.
	Evidence JSON `json:"evidence,omitzero"`
	// By is the person who froze.
	By string `json:"by,omitempty"`
	// AgentVersion is that of the manifest which has the wire, and whose webhook is told.
	AgentVersion string `json:"agent_version,omitempty"`
	// ProbeMS is the time between the probes of an open breaker.
	ProbeMS int64 `json:"probe_ms,omitzero"`
}

// Reset lifts a trip. By is a person, or empty for a breaker that a probe has closed.
type Reset struct {
	ID   string `json:"id"`
	By   string `json:"by,omitempty"`
	Note string `json:"note,omitempty"`
}

// Type implements Data.
func (*Tripped) Type() Type { return WireTripped }

// Type implements Data.
func (*Reset) Type() Type { return WireReset }
