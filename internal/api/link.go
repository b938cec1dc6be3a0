package api

import "time"

// Link signs one browser in to the console, once.
type Link struct {
	Path    string    `json:"path"`
	Expires time.Time `json:"expires"`
}
