package api

import (
	"slices"

	"github.com/rein-harness/rein/internal/event"
)

// The roles that Rein itself gives a meaning.
const (
	RoleApprover = "approver"
	RoleAuditor  = "auditor"
	RoleAgent    = "agent"
)

// Caller is who holds a credential. The administrator acts in every tenant.
type Caller struct {
	event.Principal
	Admin bool `json:"admin,omitzero"`
}

// Has reports whether the caller has the role.
func (c Caller) Has(role string) bool { return c.Admin || slices.Contains(c.Roles, role) }

// Owns reports whether a task of that tenant and user is the caller's own.
func (c Caller) Owns(tenant, user string) bool { return c.Tenant == tenant && c.User == user }

// Oversees reports whether the caller has the role in that tenant.
func (c Caller) Oversees(tenant, role string) bool {
	return c.Admin || c.Tenant == tenant && c.Has(role)
}

// MayConfirm reports whether the caller may confirm an action of that user's task.
func (c Caller) MayConfirm(tenant, user string) bool {
	return c.Owns(tenant, user) && !slices.Contains(c.Roles, RoleAgent)
}

// MayApprove reports whether the caller may approve an action of that user's task.
// Nobody approves their own, not even the administrator.
func (c Caller) MayApprove(tenant, user string) bool {
	return c.Oversees(tenant, RoleApprover) && !c.Owns(tenant, user) && !slices.Contains(c.Roles, RoleAgent)
}

// MaySee reports whether the caller may read a task of that user.
func (c Caller) MaySee(tenant, user string) bool {
	return c.Owns(tenant, user) || c.Oversees(tenant, RoleApprover) || c.Oversees(tenant, RoleAuditor)
}

// MayOperate reports whether the caller may resume that user's task, or say what became of its write.
func (c Caller) MayOperate(tenant, user string) bool { return c.Admin || c.MayApprove(tenant, user) }

// Name is how the caller stands in a tenant's trail. The administrator is none of its users.
func (c Caller) Name(tenant string) string {
	if c.Tenant != tenant {
		return c.User + " (administrator)"
	}
	return c.User
}

// The headers with which a service names a user, and the administrator a whole principal.
const (
	HeaderUser   = "Rein-User"
	HeaderTenant = "Rein-Tenant"
	HeaderRole   = "Rein-Role"
)

// Unless told otherwise, the administrator is AdminUser of LocalTenant.
const (
	LocalTenant = "local"
	AdminUser   = "admin"
)
