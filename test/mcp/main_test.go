// Package mcp tests the built binary as an MCP client and as an MCP server.
package mcp

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

// secret is the value of SERVER_KEY and of SHOP_TOKEN.
const secret = "only-for-the-stand-in"

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, standInFlag) {
		standIn(".").serveStdio()
		return
	}
	for name, value := range map[string]string{"SERVER_KEY": secret, "SHOP_TOKEN": secret, "OTHER_SECRET": "not-for-servers"} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	reintest.Main(m)
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%.2000q lacks %q", text, part)
	}
}

// gone reports whether a process has ended, though nothing may have waited for it.
func gone(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
}

// rein runs a command, and returns all that it printed and its exit code.
func rein(t testing.TB, data string, args ...string) (string, int) {
	t.Helper()
	cmd := exec.Command(reintest.Binary, append([]string{"--data", data}, args...)...)
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

// scene is one agent on a system, in a tenant of the same name, and the token of an outside agent that acts for customer-1.
type scene struct {
	*reintest.System
	t           testing.TB
	name, file  string
	agentsToken string
}

// publish applies a manifest that lacks only its name, on the system that the tests share.
func publish(t testing.TB, text string) *scene {
	t.Helper()
	return publishOn(t, reintest.Common(t, reintest.Options{}), text)
}

func publishOn(t testing.TB, sys *reintest.System, text string) *scene {
	t.Helper()
	s := &scene{System: sys, t: t, name: event.NewID("a")}
	s.file = reintest.File(t, "harness.yaml", "name: "+s.name+"\n"+text)
	s.agentsToken = s.Client(s.name, "customer-1", api.RoleAgent).Token
	s.apply()
	return s
}

func (s *scene) apply() {
	s.t.Helper()
	if out, code := rein(s.t, s.Dir, "apply", "-f", s.file); code != 0 {
		s.t.Fatalf("rein apply: %s", out)
	}
}

func (s *scene) url() string { return s.HTTP + "/mcp/" + s.name }

// trail returns columns of the scene's outside actions, each row as one line.
func (s *scene) trail(columns string) (rows []string) {
	s.AwaitAudit()
	for _, row := range s.Query("SELECT arrayStringConcat([" + columns + "], ' ') AS line FROM rein.actions WHERE origin = 'outside' AND tenant = '" + s.name + "' ORDER BY time") {
		rows = append(rows, row["line"].(string))
	}
	return rows
}

// headers adds itself to each request.
type headers map[string]string

func (h headers) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for name, value := range h {
		r.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(r)
}

func (s *scene) transport(query string, more headers) sdk.Transport {
	all := headers{"Authorization": "Bearer " + s.agentsToken}
	for name, value := range more {
		all[name] = value
	}
	return &sdk.StreamableClientTransport{Endpoint: s.url() + query, HTTPClient: &http.Client{Transport: all}, MaxRetries: -1}
}

func (s *scene) connect() agent { return connect(s.t, s.transport("", nil), "") }

// agent is an outside agent: the SDK's client.
type agent struct {
	*sdk.ClientSession
	t testing.TB
}

func connect(t testing.TB, transport sdk.Transport, revision string) agent {
	t.Helper()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: revision})
	reintest.Must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return agent{session, t}
}

// outcome is the JSON that a call answers with.
type outcome struct {
	ID       string     `json:"id"`
	Status   string     `json:"status"`
	Result   event.JSON `json:"result"`
	Reason   string     `json:"reason"`
	Rule     string     `json:"rule"`
	Next     string     `json:"next_action"`
	Approval struct {
		ID string `json:"id"`
	} `json:"approval"`
	whole *sdk.CallToolResult
	text  string
}

func (a agent) call(tool, args string) (o outcome) {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: event.JSON(args)})
	reintest.Must(a.t, err)
	o.whole, o.text = result, result.Content[0].(*sdk.TextContent).Text
	reintest.Must(a.t, json.Unmarshal([]byte(o.text), &o))
	return o
}

// expect makes a call that must have that status, and be marked as an error unless it succeeded.
func (a agent) expect(status, tool, args string) outcome {
	a.t.Helper()
	o := a.call(tool, args)
	if o.Status != status || o.whole.IsError != (status != "ok" && status != "duplicate") {
		a.t.Fatalf("%s %.200s: got %.2000s with isError %t, want %s", tool, args, o.text, o.whole.IsError, status)
	}
	return o
}

func (a agent) tools() map[string]*sdk.Tool {
	a.t.Helper()
	tools := map[string]*sdk.Tool{}
	for tool, err := range a.Tools(a.t.Context(), nil) {
		reintest.Must(a.t, err)
		tools[tool.Name] = tool
	}
	return tools
}
