// Package keys holds the secrets of one installation: a root key, and for each
// service a NATS login and a signing key that the root has certified.
package keys

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/rein-harness/rein/internal/event"
)

var b64 = base64.RawURLEncoding

// Signer signs in the name of one service.
type Signer struct {
	Service event.Service `json:"service"`
	// Generation rises with each rotation. Readers refuse a key once they have seen a newer one.
	Generation int `json:"generation"`
	// Certificate is "service.generation.public key.root's signature". It travels with each pack.
	Certificate string             `json:"certificate"`
	Private     ed25519.PrivateKey `json:"private"`
}

// Certify makes a new signing key for a service.
func Certify(root ed25519.PrivateKey, service event.Service, generation int) Signer {
	public, private, _ := ed25519.GenerateKey(nil) // the system's generator never fails
	claim := fmt.Sprintf("%s.%d.%s", service, generation, b64.EncodeToString(public))
	return Signer{service, generation, claim + "." + b64.EncodeToString(ed25519.Sign(root, []byte(claim))), private}
}

// Sign signs a digest.
func (s Signer) Sign(digest event.Hash) []byte { return ed25519.Sign(s.Private, digest[:]) }

// Verifier checks signatures against the root's public key. It is safe for concurrent use.
type Verifier struct {
	root  ed25519.PublicKey
	known sync.Map // certificate to certified; only valid ones enter, so it stays small
}

type certified struct {
	service    event.Service
	generation int
	public     ed25519.PublicKey
}

// NewVerifier trusts the keys that root has certified.
func NewVerifier(root ed25519.PublicKey) *Verifier { return &Verifier{root: root} }

// Verify checks that service signed digest, and returns the generation of its key.
func (v *Verifier) Verify(service event.Service, certificate string, digest event.Hash, signature []byte) (int, error) {
	key, err := v.open(certificate)
	switch {
	case err != nil:
		return 0, err
	case key.service != service:
		return 0, fmt.Errorf("signed by the %s, not the %s", key.service, service)
	case !ed25519.Verify(key.public, digest[:], signature):
		return 0, errors.New("the signature does not match")
	}
	return key.generation, nil
}

func (v *Verifier) open(certificate string) (certified, error) {
	if key, ok := v.known.Load(certificate); ok {
		return key.(certified), nil
	}
	parts := strings.Split(certificate, ".")
	if len(parts) != 4 {
		return certified{}, errors.New("no key certificate")
	}
	generation, err1 := strconv.Atoi(parts[1])
	public, err2 := b64.DecodeString(parts[2])
	signature, err3 := b64.Strict().DecodeString(parts[3])
	if errors.Join(err1, err2, err3) != nil || !ed25519.Verify(v.root, []byte(strings.Join(parts[:3], ".")), signature) {
		return certified{}, errors.New("the key was not certified by this installation's root key")
	}
	key := certified{event.Service(parts[0]), generation, public}
	v.known.Store(certificate, key)
	return key, nil
}
