package sandbox_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/rein-harness/rein/internal/reintest"
)

func init() {
	probes["dial"] = func(args []string) error {
		conn, err := net.Dial(args[0], args[1])
		if err != nil {
			return err
		}
		return conn.Close()
	}
	probes["get"] = func(args []string) error { return get(args[0]) }
	probes["serve"] = func([]string) error {
		server := httptest.NewServer(answering("direct"))
		defer server.Close()
		return get(fmt.Sprintf("http://localhost:%d", server.Listener.Addr().(*net.TCPAddr).Port))
	}
}

func get(url string) error {
	response, err := http.Get(url) //nolint:gosec // the test's own server
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}

func answering(word string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(w, word, " ", r.RequestURI) })
}

func TestTheLoopbackIsPrivateAndThereIsNoOtherNetwork(t *testing.T) {
	server := httptest.NewServer(answering("outside"))
	defer server.Close()
	p := newProject(t, nil)
	p.prints("probe serve", "direct /")
	p.fails("probe get "+server.URL, "connection refused")
	p.prints(`awk 'NR > 2 { print $1 }' /proc/net/dev | grep -c '^lo:'; tail -n +2 /proc/net/route; echo "$HTTP_PROXY"`, "1")
}

func TestTheProxyGetsRequestsForOtherHostsOnly(t *testing.T) {
	p := newProject(t, nil)
	p.Proxy = answering("proxy")
	p.prints("probe get http://packages.test/a", "proxy http://packages.test/a")
	p.prints("probe serve", "direct /")
}

func TestASocketAmongReadableFilesLeadsNowhere(t *testing.T) {
	p, shared := newProject(t, nil), t.TempDir()
	p.Read = append(p.Read, shared)
	for _, dir := range []string{p.Root, shared} {
		// A socket's path must be short.
		t.Chdir(dir)
		listener, err := net.Listen("unix", "socket")
		reintest.Must(t, err)
		reintest.Must(t, probes["dial"]([]string{"unix", "socket"}))
		p.fails("cd "+filepath.Clean(dir)+"; probe dial unix socket", "connection refused")
		reintest.Must(t, listener.Close())
	}
}
