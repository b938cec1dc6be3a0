// Package model speaks to model providers, behind one small interface.
package model

import (
	"context"
	"time"

	"github.com/rein-harness/rein/internal/event"
)

// Model gives one turn, and is safe for concurrent use.
// Its errors are *Error, or the context's when the caller gave up.
type Model interface {
	Turn(ctx context.Context, req *Request) (*Reply, error)
}

// Request is all that a model is told.
type Request struct {
	Instructions string
	Tools        []Tool
	// Messages builds the transcript. A script never calls it.
	Messages func() []Message
	// Turn counts the task's turns so far.
	Turn            int
	MaxOutputTokens int64
	// AnswerSchema is nil for an answer in plain text.
	AnswerSchema event.JSON
}

// Tool is a tool as the model sees it.
type Tool struct {
	Name, Description string
	Input             event.JSON
}

// Message is the user's text, or a turn of the model with the result of each of its calls.
// Keeping results inside the turn means that no call can be sent without one.
type Message struct {
	// Turn is nil for the user's text.
	Turn  *event.Turn
	Text  string
	Calls []Answered
}

// Answered is an earlier call and its outcome.
type Answered struct {
	// Action is our own id. It stands in where CallID is empty or repeats.
	Action, CallID string
	Tool           string
	// Args is nil where the model's arguments were flawed.
	Args    event.JSON
	Outcome event.JSON
	Failed  bool
}

// Reply is one turn. With no calls, its text is the answer.
type Reply struct {
	// Turn has all but Number set, with the cost in its usage.
	Turn event.Turn
	// Calls may be shared between replies, and must not be changed.
	Calls []Call
	// Flaw is set on a reply with no calls whose text is no answer: cut off, or empty.
	Flaw *event.Flaw
}

// Call is one proposed call. It has either Args, a compact JSON object, or a Flaw.
type Call struct {
	ID, Tool string
	Args     event.JSON
	Flaw     *event.Flaw
}

// Class sorts a provider's errors by what can be done about them.
type Class string

// The classes of error.
const (
	RateLimited    Class = "rate_limited"
	Unavailable    Class = "unavailable"
	Unauthorized   Class = "unauthorized"
	ContextTooLong Class = "context_too_long"
	BadRequest     Class = "bad_request"
	// BadGeneration is a turn that the provider itself refused, such as a malformed call.
	BadGeneration Class = "bad_generation"
	Misconfigured Class = "misconfigured"
)

// Error is a classified failure. Its Reason is bounded and holds no value of a ${VAR}.
type Error struct {
	Class      Class
	Reason     string
	RetryAfter time.Duration
	// Usage is what the failed attempts were reported to have consumed.
	Usage event.Usage

	// permanent marks a failure that waiting will not cure, although its class suggests so.
	permanent bool
}

func (e *Error) Error() string { return string(e.Class) + ": " + e.Reason }
