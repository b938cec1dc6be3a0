package egress

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/rein-harness/rein/internal/host"
)

const (
	// maxOpen bounds the connections that one command holds in Rein's process. More wait their turn.
	maxOpen = 256
	// linger is how long a host may go on answering a command that has finished sending.
	linger = 30 * time.Second
)

// Proxy is an HTTP proxy to the hosts on a list, by CONNECT and for plain HTTP. It answers 403 for
// any other, and tells refused. It follows no redirect: the client does, and so asks again.
func Proxy(hosts host.List, refused func(host.Refusal)) http.Handler {
	fail := func(w http.ResponseWriter, _ *http.Request, err error) {
		if refusal, ok := errors.AsType[host.Refusal](err); ok {
			refused(refusal)
			http.Error(w, "Rein's sandbox refused the connection: "+refusal.Error()+". See sandbox.network in the manifest.", http.StatusForbidden)
			return
		}
		http.Error(w, "The host could not be reached: "+err.Error(), http.StatusBadGateway)
	}
	transport := Transport(hosts)
	transport.DisableCompression = true
	plain := &httputil.ReverseProxy{
		// ReverseProxy drops what it cannot parse of a query.
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport: transport, ErrorHandler: fail, ErrorLog: log.New(io.Discard, "", 0),
	}
	open := make(chan struct{}, maxOpen)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case open <- struct{}{}:
			defer func() { <-open }()
		case <-r.Context().Done():
			return
		}
		if r.Method == http.MethodConnect {
			tunnel(w, r, hosts, fail)
		} else if err := hosts.CheckURL(r.URL.String()); err != nil {
			fail(w, r, err)
		} else {
			plain.ServeHTTP(w, r)
		}
	})
}

func tunnel(w http.ResponseWriter, r *http.Request, hosts host.List, fail func(http.ResponseWriter, *http.Request, error)) {
	far, err := dial(r.Context(), hosts, r.URL.Host)
	if err != nil {
		fail(w, r, err)
		return
	}
	defer func() { _ = far.Close() }()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		fail(w, r, err)
		return
	}
	defer func() { _ = near.Close() }()
	// A server that closes leaves hijacked connections open, but ends their contexts through its BaseContext.
	defer context.AfterFunc(r.Context(), func() { _, _ = near.Close(), far.Close() })()
	if _, err := io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	go func() {
		_, _ = far.Write(early)
		_, _ = io.Copy(far, near)
		_, _ = far.(*net.TCPConn).CloseWrite(), far.SetReadDeadline(time.Now().Add(linger))
	}()
	_, _ = io.Copy(near, far)
}
