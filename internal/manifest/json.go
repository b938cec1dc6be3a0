package manifest

import (
	"math/big"
	"regexp"
	"strings"

	"github.com/rein-harness/rein/internal/event"
)

var (
	decimalNumber = regexp.MustCompile(`^([-+]?)(0|[1-9][0-9]*)?(?:\.([0-9]*))?([eE][-+]?[0-9]+)?$`)
	basedNumber   = regexp.MustCompile(`^[-+]?0[xob][0-9a-fA-F]{1,64}$`)
)

// jsonNumber respells a YAML number as JSON, digit for digit. It refuses a leading zero, which
// means octal in one version of YAML and nothing in the next.
func jsonNumber(text string) (string, bool) {
	if strings.HasPrefix(text, "_") {
		return "", false
	}
	text = strings.ReplaceAll(text, "_", "")
	if basedNumber.MatchString(text) {
		n, ok := new(big.Int).SetString(text, 0)
		return n.String(), ok
	}
	m := decimalNumber.FindStringSubmatch(text)
	if m == nil || m[2]+m[3] == "" {
		return "", false
	}
	sign, whole, fraction, exponent := strings.TrimPrefix(m[1], "+"), m[2], m[3], m[4]
	if whole == "" {
		whole = "0"
	}
	if fraction != "" {
		whole += "." + fraction
	}
	return sign + whole + exponent, true
}

// json encodes n with its keys in the order that they were written.
func (c *compiler) json(n *node) event.JSON { return c.appendJSON(nil, n) }

func (c *compiler) appendJSON(b []byte, n *node) []byte {
	switch {
	case n.isMapping() || n.isList():
		brackets := "[]"
		if n.isMapping() {
			brackets = "{}"
		}
		b = append(b, brackets[0])
		for i, item := range n.items {
			if i > 0 {
				b = append(b, ',')
			}
			if n.isMapping() {
				b = append(append(b, event.Text(item.key)...), ':')
			}
			b = c.appendJSON(b, item)
		}
		return append(b, brackets[1])
	case n.isNull():
		return append(b, "null"...)
	case n.tag == "!!bool":
		return append(b, strings.ToLower(n.text)...)
	}
	// The parser takes a number that no float64 can hold for text, so its tag is not enough.
	if digits, ok := jsonNumber(n.text); ok && n.style == 0 {
		return append(b, digits...)
	}
	if n.tag == "!!int" || n.tag == "!!float" {
		c.fail(n, "%s is not a JSON number; write it in plain digits with no leading zero, or in quotes if it is text", n.text)
		return append(b, '0')
	}
	return append(b, event.Text(n.text)...)
}
