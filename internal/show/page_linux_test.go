package show

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestOnlyATerminalWithoutNoColorGetsColour(t *testing.T) {
	tty, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = tty.Close() }()
	diff := func(p page) string {
		var b strings.Builder
		p.w = &b
		p.diff("-old\n+\x1b[2Jnew\n", diffLines)
		return b.String()
	}
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	if got := diff(newPage(tty)); !strings.Contains(got, "\x1b[31m-old\x1b[0m") || !strings.Contains(got, "\x1b[32m+\\x1b[2Jnew\x1b[0m") {
		t.Errorf("a terminal gets %q", got)
	}
	piped := diff(newPage(new(strings.Builder)))
	t.Setenv("NO_COLOR", "1")
	if got := piped + diff(newPage(tty)); strings.Contains(got, "\x1b") {
		t.Errorf("a pipe and NO_COLOR get %q", got)
	}
}
