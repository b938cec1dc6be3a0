// Package show writes tasks and their steps for a person at a terminal.
package show

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"
)

// Text makes text from a user, a model or a tool safe for a terminal. It keeps line breaks and tabs.
func Text(text string) string {
	var b strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if commands(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// commands reports whether a terminal may act on a character.
func commands(r rune) bool {
	return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
}

// JSON escapes the characters that JSON allows in a string and a terminal may act on. The value stays the same.
func JSON(encoded []byte) []byte {
	safe := make([]byte, 0, len(encoded))
	for _, r := range string(encoded) {
		if commands(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}

var escapes = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// Line is Text on one line, so that it cannot pass for another line of ours.
func Line(text string) string { return escapes.Replace(Text(text)) }

// Short is Line, cut to a width.
func Short(text string, width int) string {
	for i := range text {
		if width--; width < 0 {
			return Line(text[:i]) + "…"
		}
	}
	return Line(text)
}

// Printf writes to a terminal. If that fails there is nowhere left to say so.
func Printf(w io.Writer, format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }

// Table writes rows in columns under a header.
func Table(w io.Writer, header []string, rows [][]string) {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Line(cell)
		}
		Printf(columns, "%s\n", strings.Join(cells, "\t"))
	}
	_ = columns.Flush()
}
