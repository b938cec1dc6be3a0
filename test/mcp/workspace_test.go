package mcp

import (
	"os"
	"path/filepath"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rein-harness/rein/internal/reintest"
)

func TestReinMCPHasTheGatesJudgeItsSessionWhenTheClientLeaves(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	manifest := reintest.File(t, "harness.yaml", "name: edits\ntools: {allow: [write_file]}\nquality_gates: [{command: grep -q right a.txt}]\n")
	for content, left := range map[string]string{"wrong": "", "right": "right"} {
		reintest.Must(t, os.RemoveAll(filepath.Join(root, "a.txt")))
		transport := onStdioOf(t.TempDir(), "-f", manifest, "--workspace", root).(*sdk.CommandTransport)
		transport.TerminateDuration = reintest.Patience
		client := connect(t, transport, "")
		client.expect("ok", "write_file", `{"path":"a.txt","content":"`+content+`"}`)
		_ = client.Close() // it waits for the process
		text, _ := os.ReadFile(filepath.Join(root, "a.txt"))
		equal(t, "what is left of "+content, string(text), left)
	}
}
