// Package egress makes the connections that an allow-list of hosts permits, and no others.
package egress

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	"github.com/rein-harness/rein/internal/host"
)

const (
	connectTimeout = 30 * time.Second
	maxHeaderBytes = 256 << 10
)

// Transport reaches only the hosts on a list, and fails with a host.Refusal for any other. It uses
// no proxy of the environment. It keeps no connection, so net/http never resends a request by itself.
func Transport(hosts host.List) *http.Transport {
	return &http.Transport{
		DialContext:       func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, hosts, address) },
		DisableKeepAlives: true, TLSHandshakeTimeout: connectTimeout, MaxResponseHeaderBytes: maxHeaderBytes,
	}
}

func dial(ctx context.Context, hosts host.List, address string) (net.Conn, error) {
	name, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, host.Refusal("the address is not a host and a port")
	}
	// A name is judged before it is looked up, since a query alone can carry data out.
	if err := hosts.CheckHost(name, port); err != nil {
		return nil, err
	}
	// Control sees the very address that is about to be used, so no second answer from DNS can replace it.
	dialer := net.Dialer{Timeout: connectTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		return hosts.CheckAddress(to.Addr(), int(to.Port()))
	}}
	return dialer.DialContext(ctx, "tcp", address)
}
