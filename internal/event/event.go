// Package event defines the CloudEvents that services exchange, and their encoding.
package event

import (
	"crypto/rand"
	"encoding/base32"
	"strings"
	"time"
)

// Service names a writer of the log.
type Service string

// The services. Only the first four write to the log.
const (
	Gatekeeper Service = "gatekeeper"
	Planner    Service = "planner"
	Executor   Service = "executor"
	Sensors    Service = "sensors"
	Auditor    Service = "auditor"
	Gateway    Service = "gateway"
)

// Writers lists the services that append to the log.
var Writers = []Service{Gatekeeper, Planner, Executor, Sensors}

// Services lists every service.
var Services = []Service{Gatekeeper, Planner, Executor, Sensors, Auditor, Gateway}

// Source is the CloudEvents source of the events that s writes.
func (s Service) Source() string { return "/rein/" + string(s) }

// WriterOf returns the service that a source names.
func WriterOf(source string) Service { return Service(strings.TrimPrefix(source, "/rein/")) }

// Scope says which task an event is about. It is stamped once, at admission.
type Scope struct {
	Task         string `json:"subject,omitempty"`
	Tenant       string `json:"tenant,omitempty"`
	User         string `json:"user,omitempty"`
	Conversation string `json:"conversation,omitempty"`
	Agent        string `json:"agent,omitempty"`
	AgentVersion string `json:"agentversion,omitempty"`
}

// Key identifies a task: its id belongs to the tenant.
type Key struct {
	Tenant string `json:"tenant"`
	Task   string `json:"task"`
}

// Key returns the key of the task.
func (s Scope) Key() Key { return Key{s.Tenant, s.Task} }

// Principal is who asked. It comes from a credential, never from a payload.
type Principal struct {
	Tenant string   `json:"tenant"`
	User   string   `json:"user"`
	Roles  []string `json:"roles,omitempty"`
}

// Event is one CloudEvent. Once appended it is shared, and must not be changed.
type Event struct {
	SpecVersion string    `json:"specversion"`
	ID          string    `json:"id"`
	Source      string    `json:"source"`
	Type        Type      `json:"type"`
	Time        time.Time `json:"time"`
	Scope
	Action string `json:"actionid,omitempty"`
	// Salt goes into the payload's hash, so that the hash betrays nothing once both are erased.
	Salt string `json:"salt,omitempty"`
	// Raw is the payload exactly as it was hashed. Seal sets it from Data.
	Raw JSON `json:"data"`

	// Data is the decoded payload. It is nil for an event that was set aside.
	Data Data `json:"-"`
	// Problem says why the event was set aside.
	Problem string `json:"-"`
}

// New returns an event about an action, or with no action id about the task itself.
func New(scope Scope, action string, now time.Time, data Data) *Event {
	return &Event{SpecVersion: "1.0", Type: data.Type(), Time: now.UTC().Truncate(time.Microsecond), Scope: scope, Action: action, Data: data}
}

var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// NewID returns prefix followed by 100 random bits.
func NewID(prefix string) string {
	var b [13]byte
	_, _ = rand.Read(b[:]) // never fails
	return prefix + idEncoding.EncodeToString(b[:])[:20]
}
