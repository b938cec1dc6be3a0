package executor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"golang.org/x/net/html/charset"
	"golang.org/x/net/http/httpguts"

	"github.com/rein-harness/rein/internal/egress"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/host"
	"github.com/rein-harness/rein/internal/task"
)

const (
	maxRedirects = 10
	// maxPageBytes bounds a result as JSON, so that it stays inline.
	maxPageBytes = 60_000
	maxKeptBytes = 1024
)

var (
	// With one of these a request would go to another site than its URL names, or be a write that was judged as a read.
	reservedHeaders = regexp.MustCompile(`(?i)^(host|connection|upgrade|te|trailer|transfer-encoding|proxy-.*|x-(http-)?method(-override)?)$`)
	// Any header but these may hold a credential, and stays with the first origin.
	portableHeaders = []string{"Accept", "Accept-Language", "Range", "User-Agent"}
	// A result keeps these headers. Cookies are not among them, since results are logged.
	keptHeaders = []string{"content-type", "content-length", "content-range", "etag", "last-modified", "link", "location", "retry-after"}
)

// networkTool makes the request that a model describes, to an allowed host.
type networkTool struct {
	hosts  host.List
	action *task.Action
}

// page is the result of a request.
type page struct {
	URL     string            `json:"url"`
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
	// Truncated says that the body goes on, and Binary that it is left out because it is not text.
	Truncated bool `json:"truncated,omitzero"`
	Binary    bool `json:"binary,omitzero"`
}

func (n networkTool) Call(ctx context.Context) Reply {
	deadline, _ := ctx.Deadline()
	timeout := time.Until(deadline).Round(10 * time.Millisecond)
	var connected atomic.Bool
	req, err := n.request(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}))
	if err != nil {
		return Reply{Fate: Unsent, Reason: "The call was not sent: " + err.Error() + "."}
	}
	client := http.Client{Transport: egress.Transport(n.hosts), CheckRedirect: n.redirect}
	if !n.action.Decision.Read {
		// A write was allowed for one address, and is sent once.
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	resp, err := client.Do(req)
	if refusal, ok := errors.AsType[host.Refusal](err); ok && connected.Load() {
		return Reply{Fate: Refused, Denied: event.CodeHostNotAllowed, Reason: "The redirect was not followed: " + refusal.Error() + "."}
	} else if ok {
		return Reply{Fate: Unsent, Denied: event.CodeHostNotAllowed, Reason: "The call was not sent: " + refusal.Error() + "."}
	} else if errors.Is(err, errRedirects) {
		return Reply{Fate: Refused, Reason: fmt.Sprintf("The address redirects more than %d times.", maxRedirects)}
	} else if err != nil {
		return unanswered(connected.Load(), cause(errors.Unwrap(err), timeout))
	}
	defer func() { _ = resp.Body.Close() }()
	reply := answered(resp)
	// These are answers: "done, and the result is there", and "as you have it".
	if resp.StatusCode == http.StatusSeeOther || resp.StatusCode == http.StatusNotModified {
		reply = Reply{Fate: Done}
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxPageBytes))
	if err != nil && reply.Fate == Done && n.action.Decision.Read {
		return unanswered(true, cause(err, timeout))
	}
	reply.Result = pageOf(resp, body, err != nil)
	return reply
}

func (n networkTool) request(ctx context.Context) (*http.Request, error) {
	var args struct {
		URL     string            `json:"url"`
		Method  string            `json:"method"`
		Headers map[string]string `json:"headers"`
		Body    string            `json:"body"`
	}
	if err := json.Unmarshal(n.action.Sent(), &args); err != nil {
		return nil, errors.New("the arguments cannot be read")
	}
	if n.action.Decision.Read && args.Body != "" {
		return nil, errors.New("a GET or HEAD request has no body")
	}
	req, err := http.NewRequestWithContext(ctx, args.Method, args.URL, strings.NewReader(args.Body))
	if err != nil {
		return nil, errors.New("the address is not a URL")
	}
	req.URL.RawQuery = strings.ReplaceAll(req.URL.RawQuery, " ", "%20")
	req.Header.Set("User-Agent", "rein")
	if event.JSON(args.Body).IsValid() {
		req.Header.Set("Content-Type", "application/json")
	}
	for _, name := range slices.Sorted(maps.Keys(args.Headers)) {
		if reservedHeaders.MatchString(name) || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(args.Headers[name]) {
			return nil, fmt.Errorf("the header %.64q cannot be set, or not to that value", name)
		}
		req.Header.Set(name, args.Headers[name])
	}
	req.Header.Del("Accept-Encoding") // net/http decodes a body only if it chose the encoding
	if key := n.action.Decision.IdempotencyKey; key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	return req, nil
}

var errRedirects = errors.New("too many redirects")

func (n networkTool) redirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return errRedirects
	}
	origin := func(u *url.URL) string { return u.Scheme + " " + strings.ToLower(u.Hostname()) + " " + host.Port(u) }
	next.Header.Del("Referer") // it would carry the last address's query
	if slices.ContainsFunc(via, func(earlier *http.Request) bool { return origin(earlier.URL) != origin(next.URL) }) {
		maps.DeleteFunc(next.Header, func(name string, _ []string) bool { return !slices.Contains(portableHeaders, name) })
	}
	return n.hosts.CheckURL(next.URL.String())
}

// pageOf returns a response as a result of at most maxPageBytes. broken says that its body was cut off.
func pageOf(resp *http.Response, body []byte, broken bool) event.JSON {
	text := func(s string) string { return event.Cut(strings.ToValidUTF8(s, "\uFFFD"), maxKeptBytes) }
	p := page{URL: text(resp.Request.URL.String()), Status: resp.StatusCode, Headers: map[string]string{}, Truncated: broken || len(body) == maxPageBytes}
	for _, name := range keptHeaders {
		if value := resp.Header.Get(name); value != "" {
			p.Headers[name] = text(value)
		}
	}
	// An uncertain guess is windows-1252 whenever the start is ASCII, so UTF-8 is tried first.
	encoding, _, certain := charset.DetermineEncoding(body, resp.Header.Get("Content-Type"))
	if whole := bytes.TrimRightFunc(body, func(r rune) bool { return r == utf8.RuneError && p.Truncated }); certain || !utf8.Valid(whole) {
		body, _ = encoding.NewDecoder().Bytes(body) // what cannot be decoded is replaced
	}
	if p.Binary = bytes.IndexByte(body, 0) >= 0; !p.Binary {
		p.Body = strings.TrimPrefix(strings.ToValidUTF8(string(body), "\uFFFD"), "\ufeff")
	}
	for {
		result, _ := event.Marshal(p) // its text is valid
		if len(result) <= maxPageBytes {
			return result
		}
		// JSON spells a character in up to six bytes.
		p.Body, p.Truncated = strings.ToValidUTF8(p.Body[:max(0, len(p.Body)-(len(result)-maxPageBytes)/6-64)], ""), true
	}
}
