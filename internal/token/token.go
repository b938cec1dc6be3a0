// Package token issues and checks credentials: Rein's own tokens, of which only a hash is stored, and those of an OIDC issuer.
package token

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/keys"
)

// The limits of tokens.
const (
	maxRoles   = 32
	maxWorkers = 64
	maxPerUser = 1000
	// MaxListed bounds List.
	MaxListed = 100_000
)

const idPrefix = "tok_"

// remembered is how long a process trusts what it has read. A revocation shows sooner, through Follow.
const remembered = time.Second

type stored struct {
	api.Token
	Hash    string    `json:"hash"`
	Revoked time.Time `json:"revoked,omitzero"`
}

// Store is safe for concurrent use.
type Store struct {
	// Each token is stored twice: under its id, and under its holder.
	table  bus.Table[stored]
	known  *expirable.LRU[string, stored]
	shared *expirable.LRU[string, api.Token]

	mu sync.Mutex
	// revoked holds the recent revocations, and watchers the open requests, by the token's id.
	revoked  map[string]stored
	watchers map[string]map[*context.CancelCauseFunc]bool
}

// NewStore opens the tokens.
func NewStore(c *bus.Conn) *Store {
	return &Store{
		table: bus.NewTable[stored](c, bus.Tokens),
		known: expirable.NewLRU[string, stored](10_000, nil, remembered), shared: expirable.NewLRU[string, api.Token](10_000, nil, remembered),
		revoked: map[string]stored{}, watchers: map[string]map[*context.CancelCauseFunc]bool{},
	}
}

func digest(secret string) (id, hash string) {
	sum := sha256.Sum256([]byte(secret))
	hash = hex.EncodeToString(sum[:])
	return idPrefix + hash[:20], hash
}

// ID returns the id of the token that has a secret.
func ID(secret string) string {
	id, _ := digest(secret)
	return id
}

// IsID reports whether text has the form of a token's id.
func IsID(text string) bool { return strings.HasPrefix(text, idPrefix) }

func (t stored) keys() []string {
	return []string{bus.Key("holder", t.Tenant, t.User, t.ID), bus.Key("id", t.ID)}
}

func check(ask api.TokenRequest) error {
	switch worker := len(ask.Workers) > 0; {
	case worker && (ask.Service || ask.User != "" || len(ask.Roles) > 0):
		return api.Invalid.At("workers", "goes with no user, service or roles: a worker's token does nothing else")
	case ask.AllTenants && (!worker || ask.Tenant != ""):
		return api.Invalid.At("all_tenants", "is for a worker's token, in place of tenant")
	case len(ask.Workers) > maxWorkers:
		return api.Invalid.At("workers", "may have at most %d names", maxWorkers)
	case slices.ContainsFunc(ask.Workers, func(name string) bool { return !workerName.MatchString(name) }):
		return api.Invalid.At("workers", `must be names of 1 to 64 letters, digits, ".", "_" or "-"`)
	case !worker && ask.Service == (ask.User != ""):
		return api.Invalid.At("user", "must be given, or else service or workers: a token is for one of them")
	}
	if err := api.CheckName("tenant", ask.Tenant); err != nil && !ask.AllTenants {
		return err
	}
	if err := api.CheckName("user", ask.User); err != nil && ask.User != "" {
		return err
	}
	return checkRoles(ask.Roles)
}

var workerName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)

func checkRoles(roles []string) error {
	if len(roles) > maxRoles {
		return api.Invalid.At("roles", "may have at most %d names", maxRoles)
	}
	for _, role := range roles {
		if err := api.CheckName("roles", role); err != nil {
			return err
		}
	}
	return nil
}

// Create returns a new token with its secret.
func (s *Store) Create(ctx context.Context, ask api.TokenRequest) (api.Token, error) {
	if err := check(ask); err != nil {
		return api.Token{}, err
	}
	secret := keys.NewToken()
	t := stored{Token: api.Token{TokenRequest: ask, Created: time.Now().UTC().Truncate(time.Second)}}
	t.ID, t.Hash = digest(secret)
	for _, key := range t.keys() {
		if _, err := s.table.Put(ctx, key, t, 0); err != nil {
			return api.Token{}, err
		}
	}
	t.Secret = secret
	return t.Token, nil
}

// Check returns the token that a secret belongs to.
func (s *Store) Check(ctx context.Context, secret string) (api.Token, error) {
	id, hash := digest(secret)
	t, err := s.find(ctx, id)
	if err != nil {
		return api.Token{}, err
	}
	if t.Hash != hash {
		return api.Token{}, api.Unauthorized.Errorf("the token is not valid")
	}
	return t.Token, s.Good(t.Token)
}

// find returns a token, which is empty if there is none.
func (s *Store) find(ctx context.Context, id string) (stored, error) {
	if t, ok := s.known.Get(id); ok {
		return t, nil
	}
	t, revision, err := s.table.Get(ctx, bus.Key("id", id))
	if err == nil && revision != 0 {
		s.known.Add(id, t)
	}
	return t, err
}

// List returns every token, oldest first, without secrets.
func (s *Store) List(ctx context.Context) ([]api.Token, error) {
	all, err := s.table.List(ctx, "id.*", MaxListed)
	tokens := make([]api.Token, len(all))
	for i, t := range all {
		tokens[i] = t.Token
	}
	return tokens, err
}

// Shared returns what all of a user's tokens have in common, for a NATS server that does not say which one was used.
func (s *Store) Shared(ctx context.Context, tenant, user string) (api.Token, error) {
	holder := bus.Key("holder", tenant, user)
	shared, ok := s.shared.Get(holder)
	if ok {
		return shared, nil
	}
	tokens, err := s.table.List(ctx, holder+".*", maxPerUser)
	if err != nil {
		return shared, err
	}
	shared.Tenant, shared.User = tenant, user
	for _, t := range tokens {
		for _, role := range t.Roles {
			// The role agent takes a right away, so one token that has it is enough.
			lacks := func(other stored) bool { return role != api.RoleAgent && !slices.Contains(other.Roles, role) }
			if !slices.Contains(shared.Roles, role) && !slices.ContainsFunc(tokens, lacks) {
				shared.Roles = append(shared.Roles, role)
			}
		}
	}
	s.shared.Add(holder, shared)
	return shared, nil
}
