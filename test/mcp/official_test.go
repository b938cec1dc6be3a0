package mcp

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rein-harness/rein/internal/reintest"
)

// freePort is for programs that cannot say which port they took.
func freePort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	reintest.Must(t, err)
	reintest.Must(t, listener.Close())
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func TestTheFilesystemServerIsAToolSource(t *testing.T) {
	folder := t.TempDir()
	a := publish(t, fmt.Sprintf(`
tools:
  mcp:
    files: {command: [%q, %q]}
  allow: [files.*]
  deny: [move_file]
  define:
    read_text_file: {read_only: true}
    files.write_file: {risk: low}
rules:
  - {id: only-text, tools: [files.write_file], when: '!args.path.endsWith(".txt")', then: deny, reason: Only text.}
`, reintest.Tool(t, "mcp-server-filesystem"), folder)).connect()
	tools := a.tools()
	equal(t, "write_file, its alias and move_file are offered", []bool{tools["write_file"] != nil, tools["files_write_file"] != nil, tools["move_file"] != nil}, []bool{false, true, false})

	a.expect("ok", "files_write_file", `{"path":"a.txt","content":"naïve\r\n"}`)
	equal(t, "read", string(a.expect("ok", "read_text_file", `{"path":"a.txt"}`).Result), `{"content":"naïve\r\n"}`)
	contains(t, a.expect("failed", "read_text_file", `{"path":"b.txt"}`).text, "ENOENT")
	a.expect("denied", "files_write_file", `{"path":"a.sh","content":""}`)
	a.expect("denied", "move_file", `{"source":"a.txt","destination":"b.txt"}`)
	a.expect("waiting", "create_directory", `{"path":"sub"}`)
	files, err := filepath.Glob(filepath.Join(folder, "*"))
	reintest.Must(t, err)
	equal(t, "files", files, []string{filepath.Join(folder, "a.txt")})
	text, err := os.ReadFile(files[0])
	reintest.Must(t, err)
	equal(t, "written", string(text), "naïve\r\n")
}

func TestTheEverythingServerIsAToolSourceOverStdioAndHTTP(t *testing.T) {
	program, port := reintest.Tool(t, "mcp-server-everything"), freePort(t)
	listen := func() *reintest.Process {
		p := reintest.Start(t, []string{"PORT=" + port}, program, "streamableHttp")
		reintest.Eventually(t, "the server listens", func() bool { return strings.Contains(p.Output(), "listening") || p.Exited() })
		return p
	}
	remote := listen()
	a := publish(t, fmt.Sprintf(`
tools:
  mcp:
    near: {command: [%q], env: {KEY: "${SERVER_KEY}"}}
    far: {url: "http://127.0.0.1:%s/mcp"}
  allow: [near.*, far.*]
  define:
    near.*: {read_only: true}
    far.*: {risk: low, retry: 0}
`, program, port)).connect()
	for _, server := range []string{"near_", "far_"} {
		contains(t, a.expect("ok", server+"get-sum", `{"a":2,"b":3}`).text, "is 5")
		a.expect("denied", server+"get-sum", `{"a":"two","b":3}`)
		contains(t, string(a.expect("ok", server+"get-structured-content", `{"location":"Chicago"}`).Result), `"humidity":82`)
		contains(t, a.expect("ok", server+"trigger-long-running-operation", `{"duration":0.1,"steps":2}`).text, "completed")
		blocks := a.expect("ok", server+"get-tiny-image", `{}`).whole.Content
		equal(t, "the picture comes as one", slices.ContainsFunc(blocks, func(block sdk.Content) bool {
			image, ok := block.(*sdk.ImageContent)
			return ok && strings.HasPrefix(string(image.Data), "\x89PNG")
		}), true)
	}
	environment := a.expect("ok", "near_get-env", `{}`).text
	contains(t, environment, `"KEY":"${SERVER_KEY}"`)
	equal(t, "another secret shows", strings.Contains(environment, "OTHER_SECRET"), false)

	// The new server does not know Rein's session, which must cost no write.
	remote.Kill()
	listen()
	contains(t, a.expect("ok", "far_echo", `{"message":"again"}`).text, "again")
}
