// Package token issues and checks users' credentials. Only a token's hash is stored.
package token

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/keys"
)

// The limits of tokens.
const (
	maxRoles   = 32
	maxPerUser = 1000
	// MaxListed bounds List.
	MaxListed = 100_000
)

// remembered is how long a process trusts what it has read, and so how late a revocation may show in it.
const remembered = time.Second

type stored struct {
	api.Token
	Hash string `json:"hash"`
}

// Store is safe for concurrent use.
type Store struct {
	// Each token is stored twice: under its id, and under its holder.
	table bus.Table[stored]
	known *expirable.LRU[string, api.Token]
	roles *expirable.LRU[string, []string]
}

// NewStore opens the tokens.
func NewStore(c *bus.Conn) *Store {
	return &Store{
		table: bus.NewTable[stored](c, bus.Tokens),
		known: expirable.NewLRU[string, api.Token](10_000, nil, remembered), roles: expirable.NewLRU[string, []string](10_000, nil, remembered),
	}
}

func digest(secret string) (id, hash string) {
	sum := sha256.Sum256([]byte(secret))
	hash = hex.EncodeToString(sum[:])
	return "tok_" + hash[:20], hash
}

func (t stored) keys() []string {
	return []string{bus.Key("holder", t.Tenant, t.User, t.ID), bus.Key("id", t.ID)}
}

// Create returns a new token with its secret.
func (s *Store) Create(ctx context.Context, ask api.TokenRequest) (api.Token, error) {
	err := api.CheckName("tenant", ask.Tenant)
	if ask.Service == (ask.User != "") {
		err = errors.Join(err, api.Invalid.Errorf("a token is for either a user or a service"))
	} else if !ask.Service {
		err = errors.Join(err, api.CheckName("user", ask.User))
	}
	for _, role := range ask.Roles {
		err = errors.Join(err, api.CheckName("role", role))
	}
	if len(ask.Roles) > maxRoles {
		err = api.Invalid.Errorf("a token has at most %d roles", maxRoles)
	}
	if err != nil {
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
	if t, ok := s.known.Get(hash); ok {
		return t, nil
	}
	t, _, err := s.table.Get(ctx, bus.Key("id", id))
	if err != nil {
		return api.Token{}, err
	}
	if t.Hash != hash {
		return api.Token{}, api.Unauthorized.Errorf("the token is not valid")
	}
	s.known.Add(hash, t.Token)
	return t.Token, nil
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

// Revoke ends a token.
func (s *Store) Revoke(ctx context.Context, id string) error {
	t, revision, err := s.table.Get(ctx, bus.Key("id", id))
	if err != nil {
		return err
	}
	if revision == 0 {
		return api.NotFound.Errorf("there is no token %.64q", id)
	}
	defer s.known.Remove(t.Hash)
	_, err = s.table.Update(ctx, bus.Key("revoked", t.Tenant, t.User), func(mark *stored, _ bool) bool {
		mark.Created = time.Now().UTC()
		return true
	})
	if err != nil {
		return err
	}
	for _, key := range t.keys() {
		if err := s.table.Delete(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

// Roles returns the roles of whoever publishes on a user's subject. A subject does not say which
// token was used, so these are the roles that all of its holders have.
func (s *Store) Roles(ctx context.Context, tenant, user string) ([]string, error) {
	holder := bus.Key("holder", tenant, user)
	if roles, ok := s.roles.Get(holder); ok {
		return roles, nil
	}
	tokens, err := s.holders(ctx, tenant, user)
	if err != nil {
		return nil, err
	}
	roles := slices.Clone(tokens[0].Roles)
	for _, t := range tokens {
		roles = slices.DeleteFunc(roles, func(role string) bool { return !slices.Contains(t.Roles, role) })
	}
	// The role agent takes a right away, so one token that has it is enough.
	if !slices.Contains(roles, api.RoleAgent) && slices.ContainsFunc(tokens, func(t stored) bool { return slices.Contains(t.Roles, api.RoleAgent) }) {
		roles = append(roles, api.RoleAgent)
	}
	s.roles.Add(holder, roles)
	return roles, nil
}

// holders returns the tokens that may use a user's subject: the user's own, or else those of the tenant's
// services, or else the administrator's. A revoked token that is still connected does not pass for the next in line.
func (s *Store) holders(ctx context.Context, tenant, user string) ([]stored, error) {
	for _, name := range []string{user, ""} {
		tokens, err := s.table.List(ctx, bus.Key("holder", tenant, name)+".*", maxPerUser)
		// The gateway lets no such token connect.
		tokens = slices.DeleteFunc(tokens, func(t stored) bool { return t.Service && slices.Contains(t.Roles, api.RoleAgent) })
		if err != nil || len(tokens) > 0 {
			return tokens, err
		}
		mark, _, err := s.table.Get(ctx, bus.Key("revoked", tenant, name))
		if err != nil {
			return nil, err
		}
		if time.Since(mark.Created) < bus.ClientSession {
			return nil, api.Unauthorized.Errorf("the last token for this subject has been revoked")
		}
	}
	if tenant == api.LocalTenant {
		return []stored{{}}, nil
	}
	return nil, api.Unauthorized.Errorf("the user has no valid token")
}

// ID returns the id of the token that has a secret.
func ID(secret string) string {
	id, _ := digest(secret)
	return id
}
