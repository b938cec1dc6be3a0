package sandbox_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/sandbox"
)

// loopbackTest needs a module from the cache, and says if anything that it compiles can write to Go's cache for good.
const loopbackTest = `package sum

import (
	"net"
	"os"
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestSum(t *testing.T) {
	os.WriteFile(os.Getenv("GOCACHE")+"/planted", nil, 0o600)
	var group errgroup.Group
	group.Go(func() error { _, err := net.Listen("tcp", "localhost:0"); return err })
	if err := group.Wait(); err != nil || Sum(1, 2) != 3 {
		t.Fatal("wrong sum", err)
	}
}
`

func TestGoRunnerIsWarmAndNoCommandCanWriteItsCache(t *testing.T) {
	t.Parallel()
	module := outside(t, reintest.Root(), "echo module example.com/sum; grep -m1 '^go ' go.mod; echo require $(grep 'golang.org/x/sync ' go.mod)")
	sums, err := os.ReadFile(filepath.Join(reintest.Root(), "go.sum"))
	reintest.Must(t, err)
	p := guarded(t, repository(t, files{
		"go.mod": module, "go.sum": string(sums), "sum_test.go": loopbackTest, "cmd/main.go": "package main\n\nfunc main() {}\n",
		"sum.go": "package sum\n\nfunc Sum(a, b int) int { return a + b }\n", "infra/x": secret,
	}, ""))
	p.passes("go test ./...")
	cache := fingerprint(t, p.State+"/go-build")
	p.prints(`go test -x ./... > /tmp/log 2>&1 && ! grep -e '/compile ' -e '(cached)' /tmp/log`, "")
	p.passes(`find "$GOCACHE" -name '*-a' -delete`)
	p.prints(`test ! -e "$GOCACHE/planted"`, "")
	if fingerprint(t, p.State+"/go-build") != cache {
		t.Error("a command changed the cache")
	}
	p.fails("sed -i s/+/-/ sum.go; go test ./...", "wrong sum")
	p.prints("go build -buildvcs=true -o /tmp/cmd ./cmd && go version -m /tmp/cmd | grep -o 'vcs.[rm].*'",
		"vcs.revision="+outside(t, p.Root, "git rev-parse HEAD")+"\nvcs.modified=false")
}

func TestAWarmUpTakesOnlyWordsThatRunNothing(t *testing.T) {
	for line, want := range map[string]string{
		"go test ./...": "test -C . ./...",
		"cd api && CGO_ENABLED=0 go test -run X -race -tags e2e ./a ./b/... | tail":     "test -C api -race -tags=e2e ./a ./b/...",
		"go test -exec ./mine -toolexec=./mine -vettool=x -ldflags=-extld=x -tags=$(x)": "test -C . ./mine",
		"go test -coverprofile ./out .":                                                 "test -C . -cover .",
		"go run ./cmd/gen --out x":                                                      "build -C . ./cmd/gen",
		"make test":                                                                     "test -C . ./...",
		"grep 'go test' Makefile":                                                       "",
		"go version":                                                                    "",
	} {
		if got := strings.Join(sandbox.GoBuilds(sandbox.Shell(line), true), " "); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestNodeRunnerWorksWithNoTuning(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{
		"package.json":              `{"scripts": {"test": "node --test"}}`,
		"node_modules/add/index.js": "module.exports = (a, b) => a + b",
		"sum.test.js": `require("node:test")("sum", async () => {
			const server = require("node:http").createServer((_, reply) => reply.end(String(require("add")(1, 2)))).listen(0);
			const text = await (await fetch("http://localhost:" + server.address().port)).text();
			server.close();
			require("node:assert").equal(text, "3", "wrong sum");
		});`,
	})
	p.Memory = 1 << 30
	if result := p.run("npm test --silent"); result.ExitCode != 0 || len(result.Writes) > 0 || !strings.Contains(result.Output, "pass 1") {
		t.Errorf("wrote %v\n%s", result.Writes, result.Output)
	}
	p.fails("sed -i s/+/-/ node_modules/add/index.js; npm test --silent", "wrong sum")
}

func TestPythonRunnerWorksFromAVirtualEnvironment(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(reintest.Tool(t, "pytest"))+":"+os.Getenv("PATH"))
	p := newProject(t, files{
		"total.py": "def total(a: int, b: int) -> int:\n    return a + b\n",
		"test_total.py": `import multiprocessing, socket
from total import total

def test_total() -> None:
    with socket.create_server(("localhost", 0)) as server, multiprocessing.Lock():
        socket.create_connection(server.getsockname()).close()
    assert total(1, 2) == 3, "wrong sum"
`,
	})
	if out := p.passes("pytest"); !strings.Contains(out, "1 passed") {
		t.Error(out)
	}
	p.fails("sed -i s/+/-/ total.py; pytest", "wrong sum")
}
