package api

import "cmp"

// Erasure asks for one user's payloads to be erased from the trail.
type Erasure struct {
	Tenant string `json:"tenant"`
	User   string `json:"user"`
	// By is who asked. The gateway sets it.
	By string `json:"by,omitempty"`
}

// Erased says what an erasure took. ID names its signed record.
type Erased struct {
	ID       string `json:"id"`
	Events   uint64 `json:"events"`
	Payloads uint64 `json:"payloads"`
}

// Check refuses an erasure that does not name one user.
func (e *Erasure) Check() error {
	return cmp.Or(CheckName("tenant", e.Tenant), CheckName("user", e.User))
}
