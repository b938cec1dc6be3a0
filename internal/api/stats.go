package api

import (
	"time"

	"github.com/rein-harness/rein/internal/event"
)

// Span is the part of the trail that a question is about. An empty name stands for all.
type Span struct {
	Tenant string    `json:"tenant"`
	User   string    `json:"user"`
	Agent  string    `json:"agent"`
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
}

// Stats sums up the tasks that began, and the actions that closed, in a span. Each list has its largest first.
type Stats struct {
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
	Headline Headline  `json:"headline"`
	Totals   Totals    `json:"totals"`
	// Series has a point for every bucket of the span, oldest first.
	BucketSeconds int64        `json:"bucket_seconds"`
	Series        []Point      `json:"series"`
	Steps         []StepStats  `json:"steps"`
	Failures      []Failure    `json:"failures"`
	Denials       []Denial     `json:"denials"`
	Tools         []ToolStats  `json:"tools"`
	Overhead      Latency      `json:"overhead"`
	Models        []ModelStats `json:"models"`
	Agents        []AgentStats `json:"agents"`
}

// Headline is the share of ended tasks that were completed with no person stepping in. With none ended it is null.
type Headline struct {
	Share   *float64 `json:"share"`
	Unaided uint64   `json:"unaided"`
	Ended   uint64   `json:"ended"`
}

// Counts are what a whole span and each of its buckets have.
type Counts struct {
	Tasks     uint64 `json:"tasks"`
	Ended     uint64 `json:"ended"`
	Completed uint64 `json:"completed"`
	Unaided   uint64 `json:"unaided"`
	Escalated uint64 `json:"escalated"`
	Actions   uint64 `json:"actions"`
	Denied    uint64 `json:"denied"`
	// Failed counts the actions that failed or whose outcome is unknown.
	Failed  uint64  `json:"failed"`
	Held    uint64  `json:"held"`
	Tokens  uint64  `json:"tokens"`
	CostUSD float64 `json:"cost_usd"`
}

// Totals are the counts of a whole span.
type Totals struct {
	Counts
	// SuccessRate is the share of ended tasks that were completed, with help or without.
	SuccessRate *float64 `json:"success_rate"`
	// Duration is that of the ended tasks, waits for people included.
	Duration Latency `json:"duration"`
}

// Point is the counts of the bucket that starts at Time.
type Point struct {
	Time time.Time `json:"time"`
	Counts
}

// Latency describes Count durations. Its quantiles are estimates.
type Latency struct {
	Count   uint64  `json:"count"`
	TotalMS float64 `json:"total_ms"`
	P50MS   float64 `json:"p50_ms"`
	P95MS   float64 `json:"p95_ms"`
	P99MS   float64 `json:"p99_ms"`
}

// StepStats is one step of an action's path: model, decide, wait, tool or verify.
type StepStats struct {
	Step string `json:"step"`
	Latency
	CostUSD float64 `json:"cost_usd"`
}

// Failure counts the tasks, actions or model calls, as Of says, that went wrong for one reason.
type Failure struct {
	Of     string `json:"of"`
	Status string `json:"status"`
	Reason string `json:"reason"`
	Tool   string `json:"tool"`
	Count  uint64 `json:"count"`
}

// Denial counts what one rule denied of one tool.
type Denial struct {
	Rule  string `json:"rule"`
	Agent string `json:"agent"`
	Tool  string `json:"tool"`
	Count uint64 `json:"count"`
}

// ToolStats is the use of one tool. Its quantiles are of the calls that were sent.
type ToolStats struct {
	Tool   string  `json:"tool"`
	Calls  uint64  `json:"calls"`
	Denied uint64  `json:"denied"`
	Failed uint64  `json:"failed"`
	P50MS  float64 `json:"p50_ms"`
	P95MS  float64 `json:"p95_ms"`
}

// ModelStats is the use of one model, named as its provider served it.
type ModelStats struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Calls    uint64 `json:"calls"`
	Failed   uint64 `json:"failed"`
	event.Usage
	P50MS float64 `json:"p50_ms"`
	P95MS float64 `json:"p95_ms"`
}

// AgentStats is how one agent's tasks went.
type AgentStats struct {
	Agent     string  `json:"agent"`
	Tasks     uint64  `json:"tasks"`
	Ended     uint64  `json:"ended"`
	Completed uint64  `json:"completed"`
	Unaided   uint64  `json:"unaided"`
	CostUSD   float64 `json:"cost_usd"`
}

// The limits of a search.
const (
	MaxSearchPage  = 200
	MaxSearchBytes = 500
)

// Search asks for the newest tasks that began in a span, and whose request, id, user or agent holds every word of Text.
type Search struct {
	Span
	Text   string       `json:"text"`
	Status event.Status `json:"status"`
	Limit  int          `json:"limit"`
	// After is the last task of the page before. Only its time, id and tenant count.
	After *Hit `json:"after,omitzero"`
}

// Hit is a task as a search lists it.
type Hit struct {
	ID           string       `json:"id"`
	Status       event.Status `json:"status"`
	Tenant       string       `json:"tenant"`
	User         string       `json:"user"`
	Agent        string       `json:"agent"`
	AgentVersion string       `json:"agent_version"`
	Created      time.Time    `json:"created"`
	Updated      time.Time    `json:"updated"`
	// Input is the start of the request.
	Input      string `json:"input"`
	StopReason string `json:"stop_reason"`
	// Aided says that a person stepped in.
	Aided      bool    `json:"aided"`
	Turns      int     `json:"turns"`
	ToolCalls  int     `json:"tool_calls"`
	Tokens     int64   `json:"tokens"`
	CostUSD    float64 `json:"cost_usd"`
	DurationMS float64 `json:"duration_ms"`
}
