package token

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
)

// ErrNoPass is the problem with a pass that never was, or has ended.
var ErrNoPass = api.Unauthorized.Errorf("the session has ended; sign in again")

// Passes are random secrets that stand for a token for a while, at every gateway.
// The token is stored encrypted by its pass, so the table alone gives nothing away.
type Passes struct{ table bus.Table[sealed] }

type sealed struct {
	Token   []byte    `json:"token"`
	Expires time.Time `json:"expires"`
}

// NewPasses opens the passes.
func NewPasses(c *bus.Conn) Passes { return Passes{bus.NewTable[sealed](c, bus.Passes)} }

func lockOf(pass string) (key string, lock cipher.AEAD) {
	secret := sha256.Sum256([]byte("lock " + pass))
	block, _ := aes.NewCipher(secret[:])          // fails only for a key of another size
	lock, _ = cipher.NewGCMWithRandomNonce(block) // fails only for another cipher
	return bus.Key(api.Hash("name " + pass)), lock
}

func (s sealed) open(lock cipher.AEAD) (string, error) {
	token, err := lock.Open(nil, nil, s.Token, nil)
	if err != nil || !time.Now().Before(s.Expires) {
		return "", ErrNoPass
	}
	return string(token), nil
}

// Put lets a new pass stand for a token until it expires.
func (p Passes) Put(ctx context.Context, pass, token string, expires time.Time) error {
	key, lock := lockOf(pass)
	_, err := p.table.Put(ctx, key, sealed{lock.Seal(nil, nil, []byte(token), nil), expires}, 0) //nolint:gosec // the lock picks a random nonce
	return err
}

// Get returns the token that a pass stands for.
func (p Passes) Get(ctx context.Context, pass string) (string, error) {
	key, lock := lockOf(pass)
	s, _, err := p.table.Get(ctx, key)
	if err != nil {
		return "", err
	}
	return s.open(lock)
}

// Take is Get that also ends the pass. Of several who take one at once, one gets the token.
func (p Passes) Take(ctx context.Context, pass string) (string, error) {
	key, lock := lockOf(pass)
	var taken sealed
	_, err := p.table.Update(ctx, key, func(s *sealed, _ bool) bool {
		taken, *s = *s, sealed{}
		return len(taken.Token) > 0
	})
	if err != nil {
		return "", err
	}
	return taken.open(lock)
}
