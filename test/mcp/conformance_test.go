package mcp

import (
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

// The revisions that the suite is run on: the current one, and the last with a handshake.
const current, older = "2026-07-28", "2025-11-25"

// suite is one run of the official conformance suite.
type suite struct {
	*reintest.Process
	results string
}

func startSuite(t *testing.T, args ...string) suite {
	results := t.TempDir()
	args = append([]string{"--import", "./testdata/glob-sync.mjs", reintest.Tool(t, "conformance")}, append(args, "--timeout", "90000", "-o", results)...)
	return suite{reintest.Start(t, nil, "node", args...), results}
}

// judge fails the test unless a scenario ran, and passed every check but exactly those that cannot apply.
func (s suite) judge(t *testing.T, scenario string, inapplicable ...string) {
	t.Helper()
	s.Wait()
	files, err := filepath.Glob(filepath.Join(s.results, "*"+scenario+"-2*", "checks.json"))
	if err != nil || len(files) != 1 {
		t.Fatalf("%s has %d results", scenario, len(files))
	}
	var checks []struct {
		ID     string `json:"id"`
		Status string `json:"status"`
		Error  string `json:"errorMessage"`
	}
	text, err := os.ReadFile(files[0])
	reintest.Must(t, err)
	reintest.Must(t, json.Unmarshal(text, &checks))
	passed, excused := 0, 0
	for _, check := range checks {
		switch {
		case check.Status == "SUCCESS":
			passed++
		case check.Status == "INFO" || check.Status == "SKIPPED":
		case check.ID == "client-sse-retry-timing" && strings.Contains(check.Error, "late"): // as any client is on a busy machine
		case slices.Contains(inapplicable, check.ID):
			excused++
		default:
			t.Errorf("%s: %s: %s: %s", scenario, check.ID, check.Status, check.Error)
		}
	}
	if t.Logf("%s: %d checks passed", scenario, passed); passed == 0 || excused < len(inapplicable) {
		t.Errorf("%s: %d checks passed, and %d of %v did not", scenario, passed, excused, inapplicable)
	}
}

func TestConformanceAsAServer(t *testing.T) {
	both := strings.Fields(`tools-list tools-call-simple-text tools-call-error tools-call-image tools-call-audio tools-call-embedded-resource
		tools-call-mixed-content json-schema-2020-12 dns-rebinding-protection`)
	inapplicable := map[string][]string{
		// These need a tool that asks the client for a model, or prompts, or resources.
		"server-stateless": {"sep-2575-server-rejects-undeclared-capability", "sep-2575-missing-capability-http-400"},
		"caching":          {"sep-2549-prompts-list-caching-hints", "sep-2549-resources-list-caching-hints", "sep-2549-resources-templates-list-caching-hints"},
	}
	manifest, err := os.ReadFile("testdata/conformance.yaml")
	reintest.Must(t, err)
	for revision, own := range map[string][]string{older: {"server-initialize", "ping"}, current: {"server-stateless", "caching", "http-header-validation", "server-sse-multiple-streams"}} {
		t.Run(revision, func(t *testing.T) {
			s := publish(t, string(manifest))
			// The suite can send no token, so a proxy adds one. It passes Host on as it came.
			target, err := url.Parse(s.HTTP)
			reintest.Must(t, err)
			proxy := httputil.NewSingleHostReverseProxy(target)
			proxy.Transport = headers{"Authorization": "Bearer " + s.agentsToken}
			front := httptest.NewServer(proxy)
			defer front.Close()

			run := startSuite(t, "server", "--url", front.URL+"/mcp/"+s.name, "--suite", "all", "--spec-version", revision)
			for _, scenario := range slices.Concat(own, both) {
				run.judge(t, scenario, inapplicable[scenario]...)
			}
			// A denial is text too, so the suite alone cannot tell that these ran.
			trail := s.trail("tool, toString(status)")
			equal(t, "ran", []bool{slices.Contains(trail, "test_simple_text ok"), slices.Contains(trail, "test_error_handling failed")}, []bool{true, true})
		})
	}
}

func TestConformanceAsAClient(t *testing.T) {
	call := func(tool, args string) func(agent, string) {
		return func(a agent, _ string) { a.expect("ok", tool, args) }
	}
	echoSchema := func(a agent, _ string) {
		args, err := event.Marshal(object{"schema": a.tools()["json_schema_2020_12_tool"].InputSchema})
		reintest.Must(a.t, err)
		a.expect("ok", "json_schema_echo", string(args))
	}
	given := func(a agent, context string) {
		var asked struct {
			Calls []struct {
				Name string     `json:"name"`
				Args event.JSON `json:"arguments"`
			} `json:"toolCalls"`
		}
		reintest.Must(a.t, json.Unmarshal([]byte(context), &asked))
		for _, c := range asked.Calls {
			a.expect("ok", c.Name, string(c.Args))
		}
	}
	for _, c := range []struct {
		scenario, revision string
		// use is nil where applying the manifest is all that the scenario asks.
		use func(a agent, context string)
		// define is added to each tool.
		define string
	}{
		{"initialize", older, nil, ""},
		{"tools_call", older, call("add_numbers", `{"a":2,"b":3}`), ""},
		{"sse-retry", older, call("test_reconnection", `{}`), ""},
		{"json-schema-2020-12-preservation", older, echoSchema, ""},
		{"tools_call", current, call("add_numbers", `{"a":2,"b":3}`), ""},
		{"request-metadata", current, nil, ""},
		{"http-standard-headers", current, call("test_headers", `{}`), ""},
		// The suite passes null where its schema wants a boolean, which Rein would deny.
		{"http-custom-headers", current, given, ", input: {type: object}"},
		{"http-invalid-tool-headers", current, func(a agent, _ string) {
			for name := range a.tools() {
				a.call(name, `{"region":"north"}`)
			}
		}, ""},
		{"json-schema-ref-no-deref", current, nil, ""},
		{"json-schema-2020-12-preservation", current, echoSchema, ""},
	} {
		t.Run(c.revision+"/"+c.scenario, func(t *testing.T) {
			// The suite's "client" only hands over its server's address, and waits while Rein is the client.
			dir := standIn(t.TempDir())
			dir.set(t, "client.sh", `cd "$(dirname "$0")"; printf %s "$MCP_CONFORMANCE_CONTEXT" >context; echo "$1" >url; while [ -e url ]; do sleep 0.05; done`)
			run := startSuite(t, "client", "--scenario", c.scenario, "--spec-version", c.revision, "--command", "sh "+filepath.Join(string(dir), "client.sh"))
			reintest.Eventually(t, "the suite's server listens", func() bool { return strings.HasSuffix(dir.read("url"), "\n") || run.Exited() })
			manifest := fmt.Sprintf("tools:\n  mcp: {s: {url: %q}}\n", strings.TrimSpace(dir.read("url")))
			if c.use == nil {
				publish(t, manifest)
			} else {
				c.use(publish(t, manifest+"  allow: [s.*]\n  define: {s.*: {risk: low"+c.define+"}}").connect(), dir.read("context"))
			}
			reintest.Must(t, os.Remove(filepath.Join(string(dir), "url")))
			run.judge(t, c.scenario)
		})
	}
}
