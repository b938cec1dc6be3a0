package wire

import "strings"

// Key joins ids into subject tokens. Each byte outside A-Za-z0-9_- is percent-encoded,
// so no id can add a token or a wildcard. An empty id becomes a lone %.
func Key(ids ...string) string {
	const digits = "0123456789ABCDEF"
	var b strings.Builder
	b.Grow(64)
	for i, id := range ids {
		if i > 0 {
			b.WriteByte('.')
		}
		if id == "" {
			b.WriteByte('%')
		}
		for _, c := range []byte(id) {
			if c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '_' || c == '-' {
				b.WriteByte(c)
			} else {
				b.Write([]byte{'%', digits[c>>4], digits[c&15]})
			}
		}
	}
	return b.String()
}
