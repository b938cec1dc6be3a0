package manifest

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/spelling"
)

var (
	placeholder = regexp.MustCompile(`\{([^{}]*)\}`)
	headerName  = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	// origin matches up to the end of the host. A leading variable may stand for all of it.
	origin = regexp.MustCompile(`^(?:[^/?#]*://)?[^/?#]*`)
)

// ownHeaders are set by the executor or by its HTTP client.
var ownHeaders = []string{"Idempotency-Key", "Content-Length", "Transfer-Encoding"}

// url reads an http or https address, as far as it can be judged with its variables unresolved.
// Its messages do not quote the address, which may hold a credential.
func (c *compiler) url(n *node) Template {
	address := c.template(n)
	if address == "" {
		return ""
	}
	sample := variable.ReplaceAllString(string(address), "0")
	if strings.Contains(sample, "${") {
		return "" // template has said why
	}
	if strings.ContainsAny(origin.FindString(sample), "{}") {
		c.fail(n, "an {argument} may not stand in the scheme or the host")
		return ""
	}
	if strings.HasPrefix(string(address), "${") {
		sample = "http://" + strings.TrimPrefix(sample, "0://")
	}
	u, err := url.Parse(sample)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		c.fail(n, "must be a URL that starts with http://, https:// or a ${VARIABLE}")
		return ""
	}
	if password, set := u.User.Password(); set && (password != "0" || !strings.Contains(string(address), "}@")) {
		c.fail(n, "a password must be a ${VARIABLE}, because the manifest's text is stored")
	}
	if strings.Contains(sample, "#") {
		c.fail(n, `what follows "#" is never sent; write %%23 for the character`)
	}
	return address
}

func (c *compiler) http(n *node, d *definition) *HTTP {
	if !c.mapping(n, httpKeys, "method", "url") {
		return nil
	}
	h := &HTTP{
		Method: c.choice(n.get("method"), "", http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete),
		URL:    c.url(n.get("url")),
	}
	certain := d.certain()
	bare := variable.ReplaceAllString(string(h.URL), "")
	for _, m := range placeholder.FindAllStringSubmatch(bare, -1) {
		switch name := m[1]; {
		case slices.Contains(h.PathArgs, name):
		case slices.Contains(certain, name) || d.Input == nil:
			h.PathArgs = append(h.PathArgs, name)
		case d.given.Fields[name] != nil:
			c.fail(n.get("url"), "{%s} may be absent; list it in the input's required", name)
		default:
			c.fail(n.get("url"), "{%s} is not a required or injected argument%s", name, spelling.Hint(name, certain))
		}
	}
	if strings.ContainsAny(placeholder.ReplaceAllString(bare, ""), "{}") {
		c.fail(n.get("url"), "has a brace that is not part of an {argument}")
	}
	h.Headers = c.headers(n.get("headers"))
	return h
}

func (c *compiler) headers(n *node) map[string]Template {
	headers := map[string]Template{}
	seen := map[string]bool{}
	for _, item := range c.entries(n) {
		name, value := http.CanonicalHeaderKey(item.key), c.template(item)
		switch {
		case !headerName.MatchString(name):
			c.fail(item, "is not a valid name for a header")
		case seen[name]:
			c.fail(item, "is set twice; the names of headers ignore letter case")
		case slices.Contains(ownHeaders, name):
			c.fail(item, "Rein sets this itself")
		case strings.ContainsFunc(string(value), func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }):
			c.fail(item, "must be one line of text")
		}
		headers[item.key], seen[name] = value, true
	}
	return headers
}
