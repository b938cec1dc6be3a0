package api

import "time"

// TokenRequest asks for a credential.
type TokenRequest struct {
	Tenant string `json:"tenant"`
	// User is empty for a service, which acts for any user of the tenant.
	User    string   `json:"user,omitempty"`
	Service bool     `json:"service,omitzero"`
	Roles   []string `json:"roles,omitempty"`
}

// Token describes a credential. Secret is set once, when it is made.
type Token struct {
	ID string `json:"id"`
	TokenRequest
	Created time.Time `json:"created"`
	Secret  string    `json:"token,omitempty"`
}
