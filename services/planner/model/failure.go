package model

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
)

const (
	maxErrorBytes  = 256 << 10
	maxReasonBytes = 1000
)

// Servers agree on neither codes nor statuses for these failures, so their words are matched too.
var (
	outOfCredit   = regexp.MustCompile(`(?i)insufficient_quota|insufficient balance|credit balance is too low|billing_error`)
	overContext   = regexp.MustCompile(`(?i)context[ _](length|size|window)|(prompt|input) is too long|maximum (prompt|model) length|input token count.*exceeds|range of input length|request_too_large`)
	badGeneration = regexp.MustCompile(`(?i)tool_use_failed|output_parse_failed|json_validate_failed|malformed_function_call|(error parsing|failed to parse) tool call`)
)

// statusOfType gives the status that an error inside a stream would have come with.
var statusOfType = map[string]int{
	"invalid_request_error": http.StatusBadRequest,
	"authentication_error":  http.StatusUnauthorized,
	"permission_error":      http.StatusForbidden,
	"not_found_error":       http.StatusNotFound,
	"rate_limit_error":      http.StatusTooManyRequests,
	"rate_limit_exceeded":   http.StatusTooManyRequests,
}

// complaint is the union of the shapes that servers give an error.
type complaint struct {
	Error      event.JSON `json:"error"`
	Message    any        `json:"message"`
	Detail     any        `json:"detail"`
	Type       any        `json:"type"`
	Code       any        `json:"code"`
	StatusCode any        `json:"status_code"`
	Metadata   struct {
		Raw any `json:"raw"`
	} `json:"metadata"`
}

func readComplaint(body []byte) complaint {
	var c complaint
	if list := []event.JSON(nil); json.Unmarshal(body, &list, lenient) == nil && len(list) > 0 {
		body = list[0]
	}
	if json.Unmarshal(body, &c, lenient) != nil {
		return complaint{Message: string(body)}
	}
	switch c.Error.Kind() {
	case '{':
		inner := c.Error
		c = complaint{}
		_ = json.Unmarshal(inner, &c, lenient) // what could be read is enough
	case '"':
		if c.Message == nil {
			_ = json.Unmarshal(c.Error, &c.Message, lenient) // any string fits
		}
	}
	return c
}

// words renders a field whatever its type. Strings stay unescaped, so that a secret in one is found.
func words(field any) string {
	if field == nil {
		return ""
	}
	return strings.TrimSpace(fmt.Sprint(field))
}

// classify reads a server's error. The status is 0 for one that came inside a success.
func classify(status int, body []byte) *Error {
	c := readComplaint(body)
	message := cmp.Or(words(c.Message), words(c.Detail), "no reason given")
	if upstream := words(c.Metadata.Raw); upstream != "" {
		message += ": " + upstream
	}
	kind, code := words(c.Type), words(c.Code)
	reason := fmt.Sprintf("the server answered %d: %s", status, message)
	if status == 0 {
		reason = "the server reported an error: " + message
		stated, _ := strconv.Atoi(cmp.Or(words(c.StatusCode), code)) // most codes are words
		if stated < http.StatusBadRequest || stated > 599 {
			stated = 0
		}
		status = cmp.Or(stated, statusOfType[code], statusOfType[kind], http.StatusInternalServerError)
	}

	failure, said := &Error{Class: BadRequest, Reason: reason}, kind+" "+code+" "+message
	switch {
	case status == http.StatusUnauthorized:
		// Servers quote part of the key here, which no replacer would find.
		failure.Class, failure.Reason = Unauthorized, "the server did not accept the model's key (401)"
	case status == http.StatusPaymentRequired, outOfCredit.MatchString(said):
		failure.Class, failure.permanent = RateLimited, true
	case status == http.StatusForbidden:
		failure.Class = Unauthorized
	case status == http.StatusTooManyRequests:
		failure.Class = RateLimited
	case badGeneration.MatchString(said):
		failure.Class = BadGeneration
	case status == http.StatusRequestEntityTooLarge, overContext.MatchString(said):
		failure.Class = ContextTooLong
	case status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		failure.Class = Unavailable
	}
	return failure
}

// refused classifies a response whose status is no success.
func refused(res *http.Response) *Error {
	if res.StatusCode < http.StatusBadRequest {
		return &Error{Class: Misconfigured, Reason: fmt.Sprintf("the server answered with a redirect (%d), which is never followed: correct the base URL", res.StatusCode)}
	}
	body, err := io.ReadAll(res.Body)
	if err != nil {
		body = nil // it may end in half a secret, and the status says enough
	}
	failure := classify(res.StatusCode, body)
	failure.RetryAfter = retryAfter(res.Header, time.Now())
	return failure
}

func retryAfter(h http.Header, now time.Time) time.Duration {
	var seconds float64
	if ms, err := strconv.ParseFloat(h.Get("Retry-After-Ms"), 64); err == nil {
		seconds = ms / 1e3
	} else if s, err := strconv.ParseFloat(h.Get("Retry-After"), 64); err == nil {
		seconds = s
	} else if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		seconds = at.Sub(now).Seconds()
	}
	if seconds > 0 {
		return time.Duration(min(seconds, 24*60*60) * float64(time.Second))
	}
	return 0
}

// lost classifies a failure of the connection. It keeps only the root cause: the layers above quote the address.
func lost(err error) *Error {
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLong()
	}
	if dns, is := errors.AsType[*net.DNSError](err); is {
		return &Error{Class: Unavailable, Reason: "the server's name did not resolve: " + dns.Err}
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return &Error{Class: Unavailable, Reason: fmt.Sprintf("the connection to the server failed: %v", err)}
}

func notProtocol() *Error {
	return &Error{Class: Unavailable, Reason: "the reply is not in the provider's format"}
}

func tooLong() *Error {
	return &Error{Class: BadGeneration, Reason: fmt.Sprintf("the reply is longer than %d MiB", maxContentBytes>>20)}
}

func tooManyCalls() *Error {
	return &Error{Class: BadGeneration, Reason: fmt.Sprintf("the reply has more than %d tool calls", maxCalls)}
}

// clip bounds text without leaving half a character.
func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit]
	}
	return strings.ToValidUTF8(text, "")
}
