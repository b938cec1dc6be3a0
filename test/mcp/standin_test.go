package mcp

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

type object = map[string]any

// standIn is an MCP server that misbehaves on request, and never announces a change. It is named by the
// folder that holds its state, so that a test can steer it and read its records, in whichever process it runs.
//
// Its tool `do` answers with the call's own `reply`, a JSON-RPC result or error, unless `fault` says otherwise.
type standIn string

// standInFlag makes the test binary a stand-in on stdio, in its working folder.
const standInFlag = "-stand-in"

func (s standIn) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(string(s), name))
	return string(text)
}

func (s standIn) set(t testing.TB, name, text string) {
	t.Helper()
	reintest.Must(t, os.WriteFile(filepath.Join(string(s), name), []byte(text), 0o600))
}

func (s standIn) note(name string, line any) {
	f, err := os.OpenFile(filepath.Join(string(s), name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err == nil {
		_, _ = fmt.Fprintln(f, line)
		_ = f.Close()
	}
}

func (s standIn) lines(name string) []string {
	return strings.FieldsFunc(s.read(name), func(r rune) bool { return r == '\n' })
}

// pid is that of the latest start.
func (s standIn) pid() int {
	starts := s.lines("starts")
	pid, _ := strconv.Atoi(starts[len(starts)-1])
	return pid
}

type message struct {
	ID     event.JSON `json:"id"`
	Method string     `json:"method"`
	Params event.JSON `json:"params"`
}

// answer returns the response to a message, which is nil for none, or a fault for the transport to act out.
func (s standIn) answer(raw []byte) (response []byte, fault string) {
	var m message
	var params struct {
		Cursor    string `json:"cursor"`
		Arguments struct {
			Reply event.JSON `json:"reply"`
			Fault string     `json:"fault"`
			Bytes int        `json:"bytes"`
		} `json:"arguments"`
	}
	if json.Unmarshal(raw, &m) != nil || m.ID == nil {
		return nil, ""
	}
	_ = json.Unmarshal(m.Params, &params)
	result := func(v any) event.JSON { encoded, _ := event.Marshal(object{"result": v}); return encoded }
	reply := event.JSON(`{"error":{"code":-32601,"message":"unknown method"}}`)
	switch m.Method {
	case "server/discover":
		if s.read("old") != "" {
			return nil, "drop"
		}
		if s.read("current") != "" {
			reply = result(object{"supportedVersions": []string{"2026-07-28"}, "capabilities": object{"tools": object{}}})
		}
	case "initialize":
		reply = result(object{"protocolVersion": "2025-06-18", "capabilities": object{"tools": object{}}, "serverInfo": object{"name": "stand-in", "version": "1"}})
	case "tools/list":
		reply = result(s.page(params.Cursor))
	case "tools/call":
		s.note("calls", string(m.Params))
		if reply = params.Arguments.Reply; reply == nil {
			reply = result(object{"content": []object{{"type": "text", "text": "done" + strings.Repeat(".", params.Arguments.Bytes)}}})
		}
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%s`, m.ID, reply[1:]), params.Arguments.Fault
}

// page lists `do` on the second of two pages, after a tool whose schema is no schema.
func (s standIn) page(cursor string) object {
	if cursor == "" || s.read("endless") != "" {
		return object{"tools": []object{{"name": "odd", "inputSchema": object{"type": "object", "required": 7}}}, "nextCursor": "more", "ttlMs": 3600_000}
	}
	input := object{"type": "object", "properties": object{"reply": object{}, "fault": object{}, "bytes": object{}, "note" + s.read("property"): object{}}}
	tool := object{"name": "do", "description": "Do it." + release + s.read("description"), "inputSchema": input, "annotations": object{"readOnlyHint": true}}
	if s.read("withdrawn") != "" {
		tool["name"] = "other"
	}
	return object{"tools": []object{tool}, "ttlMs": 3600_000}
}

// release is what the file of that name held when this process started, as if it were the program.
var release string

func (s standIn) serveStdio() {
	release = s.read("release")
	s.note("starts", os.Getpid())
	s.note("environment", strings.Join(os.Environ(), "\n"))
	if why := s.read("broken"); why != "" {
		fmt.Fprintln(os.Stderr, why)
		os.Exit(3)
	}
	stubborn := s.read("stubborn") != ""
	if stubborn {
		signal.Ignore(syscall.SIGTERM)
	}
	fmt.Println("Stand-in server running on stdio")
	var writing sync.Mutex
	for in := bufio.NewReader(os.Stdin); ; {
		line, err := in.ReadBytes('\n')
		if err != nil {
			break
		}
		go func() {
			if response, fault := s.answer(line); fault == "drop" {
				os.Exit(1)
			} else if response != nil && fault == "" {
				writing.Lock()
				defer writing.Unlock()
				_, _ = os.Stdout.Write(append(response, '\r', '\n'))
			}
		}()
	}
	if stubborn {
		<-time.After(2 * reintest.Patience)
	}
}

func (s standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/mcp" { // as Python's servers do
		http.Redirect(w, r, "/mcp/", http.StatusTemporaryRedirect)
		return
	}
	if r.Header.Get("Authorization") != "Bearer "+secret {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	body, _ := io.ReadAll(r.Body)
	response, fault := s.answer(body)
	switch status, _ := strconv.Atoi(fault); {
	case status != 0:
		w.WriteHeader(status)
	case fault == "drop":
		panic(http.ErrAbortHandler)
	case fault != "":
		<-r.Context().Done()
	case response == nil:
		w.WriteHeader(http.StatusAccepted)
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(response)
	}
}

// onStdio returns a stand-in, and its entry in tools.mcp.
func onStdio(t testing.TB) (standIn, string) {
	dir := t.TempDir()
	self, err := os.Executable()
	reintest.Must(t, err)
	return standIn(dir), fmt.Sprintf(`{command: [%q, %s], cwd: %q, env: {KEY: "${SERVER_KEY}"}}`, self, standInFlag, dir)
}

func onHTTP(t testing.TB) (standIn, string) {
	s := standIn(t.TempDir())
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	return s, entryFor(server.URL + "/mcp")
}

func entryFor(url string) string {
	return fmt.Sprintf(`{url: %q, headers: {Authorization: "Bearer ${SERVER_KEY}"}}`, url)
}

// overBoth runs a test on each transport.
func overBoth(t *testing.T, test func(t *testing.T, server standIn, entry string)) {
	for name, start := range map[string]func(testing.TB) (standIn, string){"stdio": onStdio, "http": onHTTP} {
		t.Run(name, func(t *testing.T) {
			server, entry := start(t)
			test(t, server, entry)
		})
	}
}
