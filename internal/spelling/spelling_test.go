package spelling

import (
	"strings"
	"testing"
)

func TestHint(t *testing.T) {
	for _, c := range []struct{ word, known, want string }{
		{"maxTurns", "max_retries max_turns", ` (did you mean "max_turns"?)`},
		{"amuont", "amount id", ` (did you mean "amount"?)`},
		{"to", "amount id", " (known: amount, id)"},
		{"colour", "a b c d e f g h cover", ` (the nearest is "cover")`},
		{"a", "", " (there are none)"},
	} {
		if got := Hint(c.word, strings.Fields(c.known)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.word, got, c.want)
		}
	}
}
