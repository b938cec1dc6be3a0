package api

import "time"

// TokenRequest asks for a credential.
type TokenRequest struct {
	Tenant string `json:"tenant,omitempty"`
	// User is empty for a service, which acts for any user of the tenant.
	User    string   `json:"user,omitempty"`
	Service bool     `json:"service,omitzero"`
	Roles   []string `json:"roles,omitempty"`
	// Workers makes it a worker's, which serves those names and does nothing else: for Tenant, or else AllTenants.
	Workers    []string `json:"workers,omitempty"`
	AllTenants bool     `json:"all_tenants,omitzero"`
}

// Token describes a credential. Secret is set once, when it is made.
type Token struct {
	ID string `json:"id"`
	TokenRequest
	Created time.Time `json:"created"`
	Secret  string    `json:"token,omitempty"`
	// Only an OIDC token has Expires, and only the administrator's has Admin. Neither token is stored.
	Expires time.Time `json:"expires,omitzero"`
	Admin   bool      `json:"admin,omitzero"`
}
