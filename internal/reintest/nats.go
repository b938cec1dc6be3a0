package reintest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// natsBinary builds the stock server, at the version that go.mod names.
var natsBinary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(filepath.Dir(Binary), "nats-server")
	build := exec.Command("go", "build", "-o", path, "github.com/nats-io/nats-server/v2") //nolint:gosec // the test's own folder
	build.Dir = Root()
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build nats-server: %w\n%s", err, out)
	}
	return path, nil
})

// Server is a nats-server process.
type Server struct {
	*Process
	Addr string
	// Routes are its links to and from the other servers.
	Routes []*Link
	args   []string
	t      testing.TB
}

// PlainServer starts `nats-server -js`, with no accounts and no TLS.
func PlainServer(t testing.TB) *Server {
	t.Helper()
	s := &Server{Addr: FreeAddr(t), t: t}
	host, port, _ := net.SplitHostPort(s.Addr)
	s.args = []string{"-js", "-sd", t.TempDir(), "-a", host, "-p", port}
	s.Start()
	return s
}

// Start starts the server, again after it has been killed, and waits until it listens.
func (s *Server) Start() {
	s.t.Helper()
	binary, err := natsBinary()
	Must(s.t, err)
	s.Process = Start(s.t, nil, binary, s.args...)
	Eventually(s.t, "NATS listens", func() bool { return s.Exited() || strings.Contains(s.Output(), "Server is ready") })
	if s.Exited() {
		s.t.Fatalf("nats-server did not start: %s", s.Output())
	}
}

const serverConfig = `server_name: n%d
listen: %q
jetstream { store_dir: %q, sync_interval: always }
tls { cert_file: %q, key_file: %q, timeout: 5 }
`

// With no_advertise, and an advertised route that leads nowhere, nobody learns a way around the links.
const clusterConfig = `cluster {
  name: rein
  listen: %q
  advertise: %q
  no_advertise: true
  routes: [%s]
  tls { cert_file: %[4]q, key_file: %[5]q, ca_file: %[4]q, timeout: 10 }
}
`

// startServers starts n servers with TLS and those accounts, and returns them with their authority's file.
func startServers(t testing.TB, n int, accounts string) (servers []*Server, ca string) {
	t.Helper()
	cert, key := certificate(t)
	var routeAddrs []string
	for range n {
		servers, routeAddrs = append(servers, &Server{Addr: FreeAddr(t), t: t}), append(routeAddrs, FreeAddr(t))
	}
	nowhere := refusingAddr(t)
	for i, s := range servers {
		var routes []string
		for j, other := range servers {
			if j != i {
				link := NewLink(t, routeAddrs[j])
				s.Routes, other.Routes = append(s.Routes, link), append(other.Routes, link)
				routes = append(routes, `"nats://`+link.Addr+`"`)
			}
		}
		config := fmt.Sprintf(serverConfig, i, s.Addr, t.TempDir(), cert, key)
		if n > 1 {
			config += fmt.Sprintf(clusterConfig, routeAddrs[i], nowhere, strings.Join(routes, ", "), cert, key)
		}
		s.args = []string{"-c", File(t, "nats.conf", config+accounts)}
	}
	for _, s := range servers {
		s.Start()
	}
	return servers, cert
}

// certificate returns the files of a certificate for the loopback address, which is its own authority.
func certificate(t testing.TB) (cert, key string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	Must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	Must(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	Must(t, err)
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return File(t, "cert.pem", encode("CERTIFICATE", signed)), File(t, "key.pem", encode("PRIVATE KEY", secret))
}
