// Package host matches addresses against an allow-list. It is pure.
package host

import (
	"errors"
	"net/url"
	"slices"
	"strings"
)

// Pattern is one entry of an allow-list.
type Pattern struct{ name string }

// List is the hosts that may be reached. An empty one allows none.
type List []Pattern

// Parse reads an entry.
func Parse(entry string) (Pattern, error) { return Pattern{strings.ToLower(entry)}, nil }

// CheckURL returns why an address may not be requested, or nil.
func (l List) CheckURL(address string) error {
	if u, err := url.Parse(address); err != nil || !slices.Contains(l, Pattern{u.Host}) {
		return errors.New("the host is not allowed")
	}
	return nil
}
