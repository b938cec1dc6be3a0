package manifest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/net/http/httpguts"

	"github.com/rein-harness/rein/internal/event"
)

// Request builds the request for some arguments, with an idempotency key unless that is empty.
// Its errors never hold the value of a variable.
func (h *HTTP) Request(ctx context.Context, sent event.JSON, key string) (*http.Request, error) {
	var args map[string]event.JSON
	if err := json.Unmarshal(sent, &args); err != nil {
		return nil, errors.New("the arguments are not an object")
	}
	// Variables are resolved before arguments go in, so that no argument can name one.
	address, err := h.URL.Resolve()
	if err != nil {
		return nil, err
	}
	var places []string
	path, _, _ := strings.Cut(address, "?")
	for _, name := range h.PathArgs {
		value := event.Plain(args[name])
		if strings.Contains(path, "{"+name+"}") && (value == "" || value == "." || value == "..") {
			return nil, fmt.Errorf("%s cannot be %q, which would change the address", name, value)
		}
		places = append(places, "{"+name+"}", strings.ReplaceAll(url.QueryEscape(value), "+", "%20"))
	}
	for _, name := range h.PathArgs {
		delete(args, name)
	}
	req, err := http.NewRequestWithContext(ctx, h.Method, strings.NewReplacer(places...).Replace(address), nil)
	if err != nil || req.URL.Host == "" || req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		return nil, fmt.Errorf("%s does not give an http or https URL", h.URL)
	}
	req.Header.Set("Accept", "application/json, */*;q=0.5")
	req.Header.Set("User-Agent", "rein")
	if password, _ := req.URL.User.Password(); req.URL.User != nil {
		req.SetBasicAuth(req.URL.User.Username(), password)
	}
	if req.Method == http.MethodGet || req.Method == http.MethodHead || req.Method == http.MethodDelete {
		addQuery(req.URL, args)
	} else {
		body, err := event.Marshal(args)
		if err != nil {
			return nil, err
		}
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Header.Set("Content-Type", "application/json")
	}
	if err := SetHeaders(req.Header, h.Headers); err != nil {
		return nil, err
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host) // net/http sends the field, and not the header
	if key != "" {
		// net/http takes this header, in its canonical spelling, as leave to resend the request by itself.
		req.Header.Del("Idempotency-Key")
		req.Header["idempotency-key"] = []string{key}
		if other := req.Header["X-Idempotency-Key"]; other != nil {
			req.Header.Del("X-Idempotency-Key")
			req.Header["x-idempotency-key"] = other
		}
	}
	return req, nil
}

// addQuery adds arguments to a query, a list as one pair for each item. What the manifest has set stays.
func addQuery(u *url.URL, args map[string]event.JSON) {
	fixed, query := u.Query(), url.Values{}
	for name, value := range args {
		var items []event.JSON
		if json.Unmarshal(value, &items) != nil {
			items = []event.JSON{value}
		}
		for _, item := range items {
			if !fixed.Has(name) {
				query.Add(name, event.Plain(item))
			}
		}
	}
	if u.RawQuery != "" && len(query) > 0 {
		u.RawQuery += "&"
	}
	u.RawQuery += query.Encode()
}

// SetHeaders resolves a manifest's headers into those of a request.
func SetHeaders(into http.Header, headers map[string]Template) error {
	for name, template := range headers {
		value, err := template.Resolve()
		if err != nil {
			return err
		}
		// A secret that was read from a file often ends in a line break.
		if value = strings.TrimSpace(value); !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("the header %s has a value that HTTP does not allow", name)
		}
		into.Set(name, value)
	}
	return nil
}
