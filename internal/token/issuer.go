package token

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/wait"
)

// refreshEvery bounds how long a key that the issuer has withdrawn is still trusted.
const refreshEvery = time.Minute

// algorithms are those with a public key.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// Issuer checks OIDC tokens. It keeps the issuer's keys itself, since the library's own cache trusts
// a withdrawn key for good, and asks the issuer again for each bad token.
type Issuer struct {
	OIDC
	keys     atomic.Pointer[keySet]
	fetching singleflight.Group
	fetches  *rate.Limiter
}

type keySet struct {
	ids      []string
	verifier *oidc.IDTokenVerifier
}

// NewIssuer asks nothing of the issuer yet.
func NewIssuer(settings OIDC) *Issuer {
	return &Issuer{OIDC: settings, fetches: rate.NewLimiter(1, 3)}
}

// Follow keeps the keys fresh until ctx ends. While the issuer is down, the last ones stay.
func (i *Issuer) Follow(ctx context.Context, log *slog.Logger) {
	for pause := time.Duration(0); wait.For(ctx, pause) == nil; pause = refreshEvery {
		if _, err := i.refresh(ctx); err != nil && ctx.Err() == nil {
			log.Warn("the keys of the OIDC issuer cannot be fetched", "issuer", i.Issuer, "error", err)
		}
	}
}

// Check returns the holder of a token.
func (i *Issuer) Check(ctx context.Context, secret string) (api.Token, error) {
	signed, err := jose.ParseSignedCompact(secret, algorithms)
	if err != nil {
		return api.Token{}, api.Unauthorized.Errorf("the token is not a JWT signed with a public-key algorithm")
	}
	keys, id := i.keys.Load(), signed.Signatures[0].Header.KeyID
	if keys == nil || id != "" && !slices.Contains(keys.ids, id) {
		if keys, err = i.refresh(ctx); err != nil {
			return api.Token{}, api.Unavailable.Errorf("the keys of the token's issuer cannot be fetched just now")
		}
	}
	verified, err := keys.verifier.Verify(ctx, secret)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return api.Token{}, errExpired
	}
	t := api.Token{ID: "oidc"}
	var claims event.JSON
	if err == nil {
		t.Expires, err = verified.Expiry, verified.Claims(&claims)
	}
	if err == nil {
		t.TokenRequest, err = i.holder(claims)
	}
	if err != nil {
		return api.Token{}, api.Unauthorized.Errorf("the token is not valid: %.300s", err.Error())
	}
	return t, nil
}

// refresh fetches the keys, once for all who wait, and at most once a second.
func (i *Issuer) refresh(ctx context.Context) (*keySet, error) {
	done := i.fetching.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		if err := i.fetches.Wait(ctx); err != nil {
			return nil, err
		}
		return nil, i.fetch(ctx)
	})
	select {
	case result := <-done:
		return i.keys.Load(), result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (i *Issuer) fetch(ctx context.Context) error {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, fetcher), i.Issuer)
	if err != nil {
		return err
	}
	var discovered oidc.ProviderConfig
	if err := provider.Claims(&discovered); err != nil {
		return err
	}
	published, err := fetchKeys(ctx, discovered.JWKSURL)
	if err != nil {
		return err
	}
	keys, public, config := &keySet{}, &oidc.StaticKeySet{}, &oidc.Config{ClientID: i.Audience}
	for _, raw := range published {
		// A key of a kind that is unknown here spoils no other.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			keys.ids, public.PublicKeys = append(keys.ids, key.KeyID), append(public.PublicKeys, key.Key)
		}
	}
	for _, algorithm := range algorithms {
		config.SupportedSigningAlgs = append(config.SupportedSigningAlgs, string(algorithm))
	}
	keys.verifier = oidc.NewVerifier(i.Issuer, public, config)
	i.keys.Store(keys)
	return nil
}

var fetcher = &http.Client{Transport: trustedOnly{}}

// trustedOnly holds the address of the keys, and each redirect, to the rule for the issuer's own.
type trustedOnly struct{}

func (trustedOnly) RoundTrip(req *http.Request) (*http.Response, error) {
	if !trusted(req.URL.String()) {
		return nil, errors.New("keys are fetched only over https")
	}
	return http.DefaultTransport.RoundTrip(req)
}

func fetchKeys(ctx context.Context, address string) ([]event.JSON, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	resp, err := fetcher.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	var set struct {
		Keys []event.JSON `json:"keys"`
	}
	if resp.StatusCode != http.StatusOK || json.UnmarshalRead(io.LimitReader(resp.Body, 1<<20), &set) != nil || set.Keys == nil {
		return nil, fmt.Errorf("%s answered %s, with no set of keys", address, resp.Status)
	}
	return set.Keys, nil
}
