package mcp

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// BenchmarkCallThroughMCP is one governed read, from the SDK's client to /mcp and back. Its arguments are its result.
func BenchmarkCallThroughMCP(b *testing.B) {
	s := publish(b, "turn_policy: {max_tool_calls: 1000}\n"+echo)
	conversations := 0
	for _, size := range []int{16, 256 << 10} {
		b.Run(fmt.Sprint(size, "B"), func(b *testing.B) {
			args := `{"text":"` + strings.Repeat("x", size) + `"}`
			b.SetBytes(int64(size))
			var a agent
			for i := 0; b.Loop(); i++ {
				if i%50 == 0 { // the default length of a session
					conversations++
					a = connect(b, s.transport(fmt.Sprint("?conversation=", conversations), nil), "")
				}
				a.expect("ok", "echo", args)
			}
		})
	}
}

// BenchmarkCallToStdioServer is the executor's part of a call: listing the tools, comparing the pin, and calling.
func BenchmarkCallToStdioServer(b *testing.B) {
	_, call := pooled(b, time.Hour)
	call(`{}`)
	for _, size := range []int{16, 4 << 20} {
		b.Run(fmt.Sprint(size, "B"), func(b *testing.B) {
			args := fmt.Sprintf(`{"bytes":%d}`, size)
			b.SetBytes(int64(size))
			for b.Loop() {
				if reply := call(args); reply.Result == nil {
					b.Fatalf("%+v", reply)
				}
			}
		})
	}
}
