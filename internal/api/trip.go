package api

import (
	"errors"
	"slices"
	"time"

	"github.com/rein-harness/rein/internal/event"
)

// Freeze stops what matches all that it names. With a tool it denies that tool, and otherwise it stops tasks.
type Freeze struct {
	Tenant string `json:"tenant,omitempty"`
	Agent  string `json:"agent,omitempty"`
	Tool   string `json:"tool,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Check returns the problem with a freeze, or nil.
func (f *Freeze) Check() error {
	if f.Tenant+f.Agent+f.Tool == "" {
		return Invalid.Errorf("a freeze needs an agent, a tool or a tenant")
	}
	err := checkNote("reason", f.Reason)
	for _, field := range [][2]string{{"tenant", f.Tenant}, {"agent", f.Agent}, {"tool", f.Tool}} {
		if field[1] != "" {
			err = errors.Join(err, CheckName(field[0], field[1]))
		}
	}
	return err
}

// Reset lifts a trip or a freeze.
type Reset struct {
	Note string `json:"note,omitempty"`
}

// Check returns the problem with a reset, or nil.
func (r *Reset) Check() error { return checkNote("note", r.Note) }

// Alarm asks the gatekeeper for a trip, which it gives its id.
type Alarm struct {
	event.Tripped
	// Seen is when the oldest of its evidence came about. What came before a reset trips nothing.
	Seen time.Time `json:"seen"`
}

// MayFreeze reports whether the caller may freeze in a tenant, and reset its trips. Only the administrator may for all tenants.
func (c Caller) MayFreeze(tenant string) bool {
	return c.Oversees(tenant, RoleApprover) && !slices.Contains(c.Roles, RoleAgent)
}

// MaySeeTrip reports whether the caller may read a trip. A freeze of all tenants shows in each.
func (c Caller) MaySeeTrip(w *event.Tripped) bool {
	tenant := w.Tenant
	if tenant == "" && w.Wire == event.WireFreeze {
		tenant = c.Tenant
	}
	return c.Oversees(tenant, RoleApprover) || c.Oversees(tenant, RoleAuditor)
}

// NoTrip is the problem with a trip that does not exist, or that the caller may not see.
func NoTrip(id string) error { return NotFound.Errorf("there is no trip %.200q", id) }
