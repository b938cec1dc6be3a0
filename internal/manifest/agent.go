// Package manifest loads, checks and compiles the file that describes an agent.
package manifest

import (
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
	"github.com/rein-harness/rein/internal/host"
)

// Bundle is all that makes one version of an agent. It is what is stored and published.
type Bundle struct {
	// File is the manifest's base name, for messages and a rule's source. It is not part of the version.
	File string `json:"file"`
	Text string `json:"text"`
	// Model is PROVIDER/NAME from the command line. It replaces the manifest's provider and name.
	Model string `json:"model,omitempty"`
	// Place is no part of the version either.
	api.Place
	// Guides and Skills are what the workspace held when the manifest was read.
	Guides []Guide `json:"guides,omitempty"`
	Skills []Skill `json:"skills,omitempty"`
	// Imported are the tools of the manifest's MCP servers, as they were listed then.
	Imported []Imported `json:"imported,omitempty"`
}

// Agent is a compiled manifest, with its defaults filled in. It is safe for concurrent use.
type Agent struct {
	Name         string
	Version      string
	Instructions string
	// Model is nil when neither the manifest nor the bundle names one.
	Model  *Model
	Limits event.Limits
	// CostStated is set when the manifest itself bounds spend, so that every model needs a price.
	CostStated bool
	// Tools holds every defined tool. Offered holds those that the model sees, in the order of allow.
	Tools   map[string]*Tool
	Offered []*Tool
	Answer  Answer
	// ApprovalTimeout is how long a held action waits before it is denied.
	ApprovalTimeout time.Duration
	// Quotas holds the limits that apply to tasks and model spend. Those on tools are in Tool.Quotas.
	Quotas []*Quota
	Wires  Wires
	// Webhook is told of holds, escalations and trips. It may be nil.
	Webhook *Webhook
	// Inbound holds the webhooks that open tasks, by name.
	Inbound map[string]*Inbound
	// Servers holds the MCP servers that tools come from, by name.
	Servers map[string]*Server
	// Workspace is nil for an agent that uses no folder.
	Workspace *Workspace
	Guides    []Guide
	Skills    []Skill
	// Hosts are those that network_request may reach.
	Hosts host.List
}

// Model says which model plans, and how.
type Model struct {
	Provider              string
	Name, BaseURL, APIKey Template
	MaxOutputTokens       int64
	// ContextWindow is how many tokens the model takes, or 0 if the manifest does not say.
	ContextWindow int64
	Timeout       time.Duration
	Stream        bool
	// StructuredOutput is nil unless the manifest says whether the server enforces an answer's schema.
	StructuredOutput *bool
	// Params go into the request's body as they are: temperature and the like.
	Params map[string]event.JSON
	// Price is the stated price. PriceOf also knows the built-in ones.
	Price    *Price
	Fallback *Model
	Turns    []ScriptTurn
}

// The providers.
const (
	OpenAI    = "openai"
	Anthropic = "anthropic"
	Script    = "script"
)

// Price is in USD per million tokens.
type Price struct{ Input, CachedInput, CacheWrite, Output float64 }

// ScriptTurn is one fixed turn: calls, or else an answer.
type ScriptTurn struct {
	Calls  []ScriptCall
	Answer string
}

// ScriptCall is one call of a fixed turn.
type ScriptCall struct {
	Tool string
	Args event.JSON
}

// Tool is one tool and the policy that applies to it.
type Tool struct {
	Name, Description string
	Source            string // file:line
	// Allowed is set for a tool in allow and not in deny. The harness may also call the others.
	Allowed              bool
	ReadOnly, Idempotent bool
	// Input is what the model sees and must match: injected arguments are taken out of it.
	Input *Schema
	// Output may be nil.
	Output                       *Schema
	AllowedRoles, AllowedTenants []string
	Inject                       []Binding
	// Facts are ordered so that each follows those that it reads.
	Facts []*Fact
	// Rules are those that apply to this tool: its own requirements, then the manifest's in order.
	Rules []*Rule
	// ReadsHistory is set when anything that the gatekeeper evaluates for this tool reads history.
	ReadsHistory bool
	// Effect may be nil. A zero EffectLifetime is forever.
	Effect         *expr.Expr
	EffectLifetime time.Duration
	Reconcile      *Reconcile
	Preview        *Lookup
	Verify         []Check
	Quotas         []*Quota
	Timeout        time.Duration
	// Retries is the tool's own retry count, or -1 for the task's max_retries.
	Retries int
	// Builtin names the built-in tool that this is, or is empty. Of those, run_tests has a Command too.
	Builtin string
	// Any other tool has exactly one of these. Worker names a queue of workers.
	HTTP    *HTTP
	Result  *expr.Expr
	Command *Command
	Worker  string
	MCP     *Remote
	// SelfRun marks a tool with no backend, which only an outside agent runs.
	SelfRun bool
	// Guarded is set while deleting, pushing, publishing and deploying by this tool ask a person.
	Guarded bool
	Audit   event.AuditLevel
}

// Binding gives an argument its value.
type Binding struct {
	Name  string
	Value *expr.Expr
}

// Lookup is a read that the harness makes on behalf of an action.
type Lookup struct {
	Tool string
	Args []Binding
}

// Fact is a lookup whose result rules can read.
type Fact struct {
	Name string
	Lookup
	// After names the facts that its arguments read.
	After []string
}

// Reconcile asks the backend whether a write whose outcome was lost took effect.
type Reconcile struct {
	Lookup
	Happened *expr.Expr
	// Settle is how long the backend may still be working on a request whose sender gave up.
	Settle time.Duration
}

// Rule gives an outcome when its condition holds.
type Rule struct {
	ID, Reason, Source string
	When               *expr.Expr
	// Then is Deny, NeedsConfirmation or NeedsApproval.
	Then event.Decision
}

// Check is an expectation of a result or an answer.
type Check struct {
	Expect         *expr.Expr
	Reason, Source string
}

// Answer holds the checks of the final answer. Schema may be nil.
type Answer struct {
	Schema *Schema
	Checks []Check
}

// HTTP describes a tool's request.
type HTTP struct {
	Method string
	// URL holds {name} for each argument in PathArgs.
	URL      Template
	PathArgs []string
	Headers  map[string]Template
}

// Quota is a limit that all replicas share. Exactly one of Max, Concurrent and MaxCostUSD is set.
type Quota struct {
	// ID is unique in the agent and stays the same across its versions: it names the counter.
	ID, Source string
	// Per is "agent", "tenant", "user" or "task".
	Per string
	// Max bounds the calls, or the tasks, in any span of Every. With Sum, it bounds their sum.
	Max   float64
	Every time.Duration
	Sum   *expr.Expr
	// Concurrent bounds the calls in flight.
	Concurrent int
	// MaxCostUSD bounds model spend in one UTC day.
	MaxCostUSD event.USD
}

// Webhook is where notices go, and the secret that signs them.
type Webhook struct{ URL, Secret Template }
