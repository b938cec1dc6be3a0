package show

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// colour is a parameter of the terminal's SGR sequence.
type colour string

const (
	plain  colour = ""
	dim    colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	cyan   colour = "36"
)

// labelColours holds the colour of each label and status that has one.
var labelColours = map[string]colour{
	"ok": green, "completed": green, "spend": dim,
	"deny": red, "denied": red, "failed": red, "withheld": red, "not done": red, "incomplete": red, "rejected": red,
	"hold": yellow, "unknown": yellow, "notice": yellow, "rollback": yellow, "risk": yellow, "needs": yellow, "stop": yellow, "escalated": yellow, "waiting": yellow,
}

// page writes labelled lines. The text that it is given must have been escaped.
type page struct {
	w        io.Writer
	coloured bool
}

func newPage(w io.Writer) page {
	f, isFile := w.(*os.File)
	return page{w, isFile && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && term.IsTerminal(int(f.Fd()))}
}

func (p page) paint(c colour, text string) string {
	if !p.coloured || c == plain {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

func (p page) line(label, text string) {
	Printf(p.w, "  %s %s\n", p.paint(labelColours[label], fmt.Sprintf("%-9s", label)), strings.TrimSpace(text))
}

// quote writes one line of a file or of a command's output. The bar keeps it from passing for the harness's.
func (p page) quote(c colour, text string) {
	p.line("", p.paint(dim, "│")+" "+p.paint(c, Short(strings.ReplaceAll(text, "\t", "    "), 2*width)))
}

func linesOf(text string) []string {
	if text = strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\n"); text == "" {
		return nil
	}
	return strings.Split(text, "\n")
}

// output writes the end of a command's output, which is where it says how it went.
func (p page) output(text string, most int) {
	lines := linesOf(text)
	if skipped := len(lines) - most; skipped > 1 {
		p.line("", p.paint(dim, "… "+count(int64(skipped), "earlier line")))
		lines = lines[skipped:]
	}
	for _, line := range lines {
		p.quote(plain, line)
	}
}

var diffColours = map[string]colour{"+": green, "-": red, "@": cyan}

// diff writes the start of some hunks.
func (p page) diff(hunks string, most int) {
	lines := linesOf(hunks)
	for i, line := range lines {
		if i == most {
			p.line("", p.paint(dim, "… "+count(int64(len(lines)-i), "more line")))
			break
		}
		p.quote(diffColours[line[:min(1, len(line))]], line)
	}
}
