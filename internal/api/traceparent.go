package api

import (
	"regexp"
	"strings"
)

// HeaderTraceparent is the W3C header, and the CloudEvents extension, that names the submitter's span.
const HeaderTraceparent = "traceparent"

var traceparent = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-|$)`)

// Traceparent returns the part of a header that is known, or nothing. The standard has a malformed one ignored.
func Traceparent(header string) string {
	return strings.TrimSuffix(traceparent.FindString(header), "-")
}
