package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rein-harness/rein/internal/host"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// site is a server on loopback that counts its connections.
type site struct {
	*httptest.Server
	address, port string
	connections   atomic.Int32
}

func newSite(t *testing.T, start func(*httptest.Server)) *site {
	s := &site{Server: httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound) //nolint:gosec // the test says where to
		}
		_, _ = fmt.Fprint(w, r.URL.RawQuery, r.Header["Proxy-Authorization"], r.Header["X-Forwarded-For"])
	}))}
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	start(s.Server)
	t.Cleanup(s.Close)
	s.address = s.Listener.Addr().String()
	_, s.port, _ = net.SplitHostPort(s.address)
	return s
}

func get(client *http.Client, address string) string {
	resp, err := client.Get(address)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = resp.Body.Close() }()
	return fmt.Sprint(resp.StatusCode, " ", string(must(io.ReadAll(resp.Body))))
}

func TestANameIsJudgedByTheAddressThatItResolvesTo(t *testing.T) {
	s := newSite(t, (*httptest.Server).Start)
	_, err := dial(t.Context(), host.List{must(host.Parse("*:*"))}, "localhost:"+s.port)
	if !errors.As(err, new(host.Refusal)) || s.connections.Load() != 0 {
		t.Errorf("under a wildcard: %v, after %d connections", err, s.connections.Load())
	}
	client := &http.Client{Transport: Transport(host.List{must(host.Parse("localhost:" + s.port))})}
	if got := get(client, "http://localhost:"+s.port); got != "200 [] []" {
		t.Errorf("when listed: %s", got)
	}
}

func TestTheProxyReachesOnlyListedHosts(t *testing.T) {
	for name, start := range map[string]func(*httptest.Server){"http": (*httptest.Server).Start, "https": (*httptest.Server).StartTLS} {
		t.Run(name, func(t *testing.T) {
			listed, other := newSite(t, start), newSite(t, start)
			proxy := httptest.NewServer(Proxy(host.List{must(host.Parse(listed.address))}, func(host.Refusal) {}))
			defer proxy.Close()
			client := listed.Client()
			client.Transport.(*http.Transport).Proxy = http.ProxyURL(must(url.Parse("http://me:pass@" + proxy.Listener.Addr().String())))
			if got := get(client, listed.URL+"?a=1;b"); got != "200 a=1;b[] []" {
				t.Errorf("the listed host: %s", got)
			}
			for _, address := range []string{other.URL, listed.URL + "?to=" + other.URL} {
				if got := get(client, address); !strings.HasPrefix(got, "403 Rein's sandbox refused") && !strings.HasSuffix(got, "Forbidden") {
					t.Errorf("%s: %s", address, got)
				}
			}
			if n := other.connections.Load(); n != 0 {
				t.Errorf("the other host had %d connections", n)
			}
		})
	}
}

func TestATunnelCarriesEarlyBytesAndEndsWithItsServer(t *testing.T) {
	s := newSite(t, (*httptest.Server).Start)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	proxy := httptest.NewUnstartedServer(Proxy(host.List{must(host.Parse(s.address))}, func(host.Refusal) {}))
	proxy.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	proxy.Start()
	defer proxy.Close()
	conn := must(net.Dial("tcp", proxy.Listener.Addr().String()))
	defer func() { _ = conn.Close() }()
	must(fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\n\r\nGET /?early HTTP/1.1\r\nHost: x\r\n\r\n", s.address))
	answers := bufio.NewReader(conn)
	if got := must(answers.ReadString(']')); !strings.HasPrefix(got, "HTTP/1.1 200") || !strings.HasSuffix(got, "early[]") {
		t.Errorf("the tunnel gave %q", got)
	}
	stop()
	if _, err := io.ReadAll(answers); err != nil {
		t.Errorf("the tunnel did not close: %v", err)
	}
}
