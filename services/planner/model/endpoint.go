package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/rein-harness/rein/internal/manifest"
)

// endpoint is a model's spec with its variables resolved.
type endpoint struct {
	spec      *manifest.Model
	name, key string
	base      *url.URL
	dialect   dialect
	// mark tells this model's echoes from those of any other, and names neither it nor its host.
	mark string
	// secrets hides the key and the address. names hides the variables in the model's name.
	secrets []*strings.Replacer
	names   *strings.Replacer
}

var providers = map[string]struct{ base, baseVar, keyVar string }{
	manifest.OpenAI:    {"https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"},
	manifest.Anthropic: {"https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"},
}

// minKeyBytes keeps the one-letter keys that local servers are given from mangling every message.
const minKeyBytes = 4

func resolve(spec *manifest.Model) (*endpoint, error) {
	provider, known := providers[spec.Provider]
	if !known {
		return nil, fmt.Errorf("the provider %q is unknown", spec.Provider)
	}
	base, key := spec.BaseURL, spec.APIKey
	if base == "" {
		// Whoever writes a manifest must not be able to send the environment's key to a host of their choice.
		key = cmp.Or(key, ifSet(provider.keyVar))
		base = ifSet(provider.baseVar)
		if base == "" && key == "" {
			return nil, fmt.Errorf("the model has no key: set %s, or model.api_key", provider.keyVar)
		}
		base = cmp.Or(base, manifest.Template(provider.base))
	}
	name, nameErr := spec.Name.Resolve()
	address, baseErr := base.Resolve()
	secret, keyErr := key.Resolve()
	if err := cmp.Or(nameErr, baseErr, keyErr); err != nil {
		return nil, err
	}
	if name == "" {
		return nil, fmt.Errorf("the model's name %q is empty", spec.Name)
	}
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil || parsed.Hostname() == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, fmt.Errorf("the model's base URL%s is not an http or https URL", from(base))
	}
	secret = strings.TrimSpace(secret)
	if strings.ContainsAny(secret, "\r\n\x00") {
		return nil, errors.New("the model's key" + from(key) + " holds a line break")
	}

	var parts []string
	if len(secret) >= minKeyBytes {
		parts = append(parts, secret, "[key]")
	}
	if len(base.Variables()) > 0 {
		parts = append(parts, parsed.Host, "[host]", parsed.Hostname(), "[host]")
	}
	sum := sha256.Sum256([]byte(spec.Provider + " " + parsed.Hostname() + " " + name))
	return &endpoint{
		spec: spec, name: name, key: secret, base: parsed,
		dialect: dialectOf(spec.Provider, parsed.Hostname()),
		mark:    hex.EncodeToString(sum[:6]),
		secrets: []*strings.Replacer{manifest.Concealer(key, base), strings.NewReplacer(parts...)},
		names:   manifest.Concealer(spec.Name),
	}, nil
}

// ifSet refers to a variable, so that its value is concealed like those that a manifest names.
func ifSet(variable string) manifest.Template {
	if os.Getenv(variable) == "" {
		return ""
	}
	return manifest.Template("${" + variable + "}")
}

func from(t manifest.Template) string {
	if names := t.Variables(); len(names) > 0 {
		return ", from " + strings.Join(names, " and ") + ","
	}
	return ""
}

func (e *endpoint) withoutSecrets(text string) string {
	for _, r := range e.secrets {
		text = r.Replace(text)
	}
	return text
}

// outputLimit is the lower of the request's limit and the manifest's, or 0 for none.
func (e *endpoint) outputLimit(req *Request) int64 {
	asked, stated := req.MaxOutputTokens, e.spec.MaxOutputTokens
	return min(cmp.Or(asked, stated), cmp.Or(stated, asked))
}
