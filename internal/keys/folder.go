package keys

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2"
	"github.com/nats-io/nkeys"

	"github.com/rein-harness/rein/internal/event"
)

const formatVersion = 1

// Credential is all that one service needs to join. It holds nothing of any other service.
type Credential struct {
	Format int `json:"format"`
	Signer
	Root ed25519.PublicKey `json:"root"`
	// NATSSeed is the service's login.
	NATSSeed string `json:"nats_seed"`
	// Only the gateway has these: the key that admits NATS clients, and the administrator's token.
	CalloutSeed string `json:"callout_seed,omitempty"`
	AdminToken  string `json:"admin_token,omitempty"`
}

type rootFile struct {
	Format  int                `json:"format"`
	Private ed25519.PrivateKey `json:"private"`
}

// Folder holds root.json and one SERVICE.json for each service.
type Folder string

func (f Folder) path(name string) string { return filepath.Join(string(f), name+".json") }

// Init makes whichever keys the folder lacks, and returns every service's credential.
func (f Folder) Init() ([]Credential, error) {
	var all []Credential
	for _, service := range event.Services {
		c, err := f.Load(service)
		if errors.Is(err, fs.ErrNotExist) {
			c, err = f.create(service, len(all) == 0)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, nil
}

func (f Folder) create(service event.Service, first bool) (Credential, error) {
	var root rootFile
	err := f.read("root", &root, &root.Format)
	if errors.Is(err, fs.ErrNotExist) && first {
		root.Format = formatVersion
		_, root.Private, _ = ed25519.GenerateKey(nil) // the system's generator never fails
		err = f.write("root", root)
	}
	if err != nil {
		return Credential{}, err
	}
	c := Credential{Format: formatVersion, Signer: Certify(root.Private, service, 1), Root: root.Private.Public().(ed25519.PublicKey)}
	if c.NATSSeed, err = newSeed(nkeys.PrefixByteUser); err != nil {
		return c, err
	}
	if service == event.Gateway {
		c.AdminToken = NewToken()
		if c.CalloutSeed, err = newSeed(nkeys.PrefixByteAccount); err != nil {
			return c, err
		}
	}
	return c, f.write(string(service), c)
}

// Load reads one service's credential.
func (f Folder) Load(service event.Service) (Credential, error) {
	var c Credential
	if err := f.read(string(service), &c, &c.Format); err != nil {
		return c, err
	}
	if c.Service != service || len(c.Private) != ed25519.PrivateKeySize || len(c.Root) != ed25519.PublicKeySize {
		return c, fmt.Errorf("%s is not the %s's credential", f.path(string(service)), service)
	}
	return c, nil
}

// Rotate gives a service a new signing key. What the old key signed still verifies.
func (f Folder) Rotate(service event.Service) (Credential, error) {
	var root rootFile
	if err := f.read("root", &root, &root.Format); err != nil {
		return Credential{}, err
	}
	c, err := f.Load(service)
	if err != nil {
		return c, err
	}
	c.Signer = Certify(root.Private, service, c.Generation+1)
	return c, f.write(string(service), c)
}

func (f Folder) read(name string, into any, format *int) error {
	raw, err := os.ReadFile(f.path(name))
	if err != nil {
		return err
	}
	// The decoder's error could quote a key.
	if json.Unmarshal(raw, into) != nil || *format != formatVersion {
		return fmt.Errorf("%s is not a key file of format %d", f.path(name), formatVersion)
	}
	return nil
}

func (f Folder) write(name string, v any) error {
	raw, err := json.Marshal(v)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	if err := renameio.WriteFile(f.path(name), append(raw, '\n'), 0o600, renameio.WithTempDir(string(f))); err != nil {
		return err
	}
	// A log that outlived its keys in a power cut could not be read, so the rename is flushed too.
	dir, err := os.Open(string(f))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func newSeed(prefix nkeys.PrefixByte) (string, error) {
	pair, err := nkeys.CreatePair(prefix)
	if err != nil {
		return "", err
	}
	seed, err := pair.Seed()
	return string(seed), err
}

// SystemSeed is the gateway's second login, to the NATS servers' own account. It changes with the first.
func (c Credential) SystemSeed() string {
	secret := sha256.Sum256([]byte("system account " + c.NATSSeed))
	seed, _ := nkeys.EncodeSeed(nkeys.PrefixByteUser, secret[:]) // it takes any 32 bytes
	return string(seed)
}

// Public returns the public key of a NATS seed.
func Public(seed string) (string, error) {
	pair, err := nkeys.FromSeed([]byte(seed))
	if err != nil {
		return "", err
	}
	return pair.PublicKey()
}

// NewToken returns a new bearer token.
func NewToken() string { return "rein_" + rand.Text() }
