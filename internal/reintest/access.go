package reintest

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
)

// Access is what it takes to connect to a system's NATS, external or embedded.
type Access struct {
	URL string
	// CA is empty without TLS.
	CA   string
	Keys keys.Folder
}

// Credential returns a service's keys.
func (a Access) Credential(t testing.TB, service event.Service) keys.Credential {
	t.Helper()
	credential, err := a.Keys.Load(service)
	Must(t, err)
	return credential
}

// Connect connects with a login, such as nats.Token, until the test ends.
func (a Access) Connect(t testing.TB, opts ...nats.Option) *nats.Conn {
	t.Helper()
	opts = append([]nats.Option{
		nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond), nats.IgnoreAuthErrorAbort(), nats.Timeout(10 * time.Second),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}, opts...)
	if a.CA != "" {
		opts = append(opts, nats.RootCAs(a.CA))
	}
	var nc *nats.Conn
	var err error
	for deadline := time.Now().Add(Patience / 3); ; time.Sleep(100 * time.Millisecond) {
		if nc, err = nats.Connect(a.URL, opts...); err == nil || time.Now().After(deadline) {
			break
		}
	}
	Must(t, err)
	t.Cleanup(nc.Close)
	return nc
}

// ConnectAs connects with a service's login.
func (a Access) ConnectAs(t testing.TB, service event.Service, opts ...nats.Option) *nats.Conn {
	t.Helper()
	pair, err := nkeys.FromSeed([]byte(a.Credential(t, service).NATSSeed))
	Must(t, err)
	public, err := pair.PublicKey()
	Must(t, err)
	return a.Connect(t, append(opts, nats.Nkey(public, pair.Sign), nats.CustomInboxPrefix("_REIN."+string(service)))...)
}
