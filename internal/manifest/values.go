package manifest

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rein-harness/rein/internal/spelling"
)

// The readers in this file report what is wrong with a node and give a harmless value, so that
// compiling goes on to find the other problems. For a nil node they give the default.

// describe names a value in a message.
func describe(n *node) string {
	const longest = 40
	switch {
	case n.isMapping():
		return "a mapping"
	case n.isList():
		return "a list"
	case n.isNull():
		return "empty"
	case len(n.text) > longest:
		return strconv.Quote(strings.ToValidUTF8(n.text[:longest], "") + "...")
	default:
		return strconv.Quote(n.text)
	}
}

func (c *compiler) mustBe(n *node, what string) { c.fail(n, "must be %s, not %s", what, describe(n)) }

// entries gives the values of a mapping whose keys are the user's own.
func (c *compiler) entries(n *node) []*node {
	if n.isMapping() {
		return n.items
	}
	if n != nil && !n.isNull() {
		c.mustBe(n, "a mapping")
	}
	return nil
}

// mapping checks n's keys against a section, and reports whether n is a mapping.
func (c *compiler) mapping(n *node, s section, required ...string) bool {
	if n == nil || n.isNull() && len(required) == 0 {
		return false
	}
	if !n.isMapping() {
		c.mustBe(n, "a mapping")
		return false
	}
	var misspelt []string
	for _, item := range n.items {
		switch {
		case slices.Contains(s.keys, item.key):
		case n.path == "" && strings.HasPrefix(item.key, "x-"): // a home for anchors
		case slices.Contains(s.unsupported, item.key):
			c.fail(item, notSupported)
		default:
			c.unknownKey(n, item, s.keys)
			if meant, slip := spelling.Nearest(item.key, s.keys); slip {
				misspelt = append(misspelt, meant)
			}
		}
	}
	for _, key := range required {
		if n.get(key) == nil && !slices.Contains(misspelt, key) {
			c.fail(n, "needs %q", key)
		}
	}
	return true
}

func (c *compiler) unknownKey(parent, item *node, known []string) {
	hint := spelling.Hint(item.key, known)
	if item.isNull() && strings.Contains(item.key, " ") {
		hint = " (inside braces, text that holds a comma needs quotes)"
	}
	c.fail(&node{path: parent.path, line: item.line}, "unknown key %q%s", item.key, hint)
}

func (c *compiler) list(n *node) []*node {
	if n.isList() {
		return n.items
	}
	if n != nil && !n.isNull() {
		c.mustBe(n, "a list")
	}
	return nil
}

// filledList is for a list where empty could mean either all or none.
func (c *compiler) filledList(n *node) []*node {
	if n.isNull() || n.isList() && len(n.items) == 0 {
		c.fail(n, "is empty; list at least one, or leave the key out")
	}
	return c.list(n)
}

func (c *compiler) text(n *node) string {
	if n.isScalar() {
		return n.text
	}
	if n != nil {
		c.mustBe(n, "text")
	}
	return ""
}

// prose gives text that may be left blank.
func (c *compiler) prose(n *node) string {
	if n.isNull() {
		return ""
	}
	return c.text(n)
}

// words gives text that is not blank, without the spaces around it.
func (c *compiler) words(n *node) string {
	text := strings.TrimSpace(c.text(n))
	if n.isScalar() && text == "" {
		c.fail(n, "is empty")
	}
	return text
}

var identifier = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)

func (c *compiler) identifier(n *node) string {
	name := c.text(n)
	if n.isScalar() && (!identifier.MatchString(name) || strings.Trim(name, ".") == "") {
		c.mustBe(n, `1 to 64 letters, digits, ".", "_" or "-"`)
	}
	return name
}

// choice gives the option that n names in any letter case.
func (c *compiler) choice(n *node, fallback string, options ...string) string {
	if n == nil {
		return fallback
	}
	for _, option := range options {
		if strings.EqualFold(strings.TrimSpace(n.text), option) {
			return option
		}
	}
	last := len(options) - 1
	c.mustBe(n, strings.Join(options[:last], ", ")+" or "+options[last])
	return fallback
}

var truth = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func (c *compiler) flag(n *node) bool {
	if n == nil {
		return false
	}
	value, ok := truth[strings.ToLower(n.text)]
	if !ok {
		c.mustBe(n, "true or false")
	}
	return value
}

// float reads a finite number, in quotes or not.
func (c *compiler) float(n *node, what string, valid func(float64) bool) (float64, bool) {
	digits, ok := jsonNumber(n.text)
	f, err := strconv.ParseFloat(digits, 64)
	if !ok || err != nil || !valid(f) {
		c.mustBe(n, what)
		return 0, false
	}
	return f, true
}

// maxCount keeps a count, and sums of a few, within an int on every platform.
const maxCount = 1_000_000_000

func (c *compiler) count(n *node, fallback, least int) int {
	if n == nil {
		return fallback
	}
	f, ok := c.float(n, fmt.Sprintf("a whole number from %d to %d", least, maxCount), func(f float64) bool {
		return f == math.Trunc(f) && f >= float64(least) && f <= maxCount
	})
	if !ok {
		return fallback
	}
	return int(f)
}

func (c *compiler) positive(n *node, fallback float64) float64 {
	if n == nil {
		return fallback
	}
	f, _ := c.float(n, "a number above 0", func(f float64) bool { return f > 0 })
	return f
}

func (c *compiler) nonNegative(n *node, fallback float64) float64 {
	if n == nil {
		return fallback
	}
	f, _ := c.float(n, "a number, 0 or more", func(f float64) bool { return f >= 0 })
	return f
}

const (
	day = 24 * time.Hour
	// maxDuration keeps a deadline far from the end of what a time.Duration can hold.
	maxDuration = 3650 * day
)

var leadingDays = regexp.MustCompile(`^([0-9]*\.?[0-9]+)d(.*)$`)

// parseDuration is time.ParseDuration with days.
func parseDuration(text string) (time.Duration, bool) {
	text = strings.ReplaceAll(text, " ", "")
	var days float64
	if m := leadingDays.FindStringSubmatch(text); m != nil {
		days, _ = strconv.ParseFloat(m[1], 64) // too many digits give +Inf, which is refused below
		text = cmp.Or(m[2], "0s")
	}
	rest, err := time.ParseDuration(text)
	total := days*float64(day) + float64(rest)
	if err != nil || rest < 0 || total > float64(maxDuration) {
		return 0, false
	}
	return time.Duration(days*float64(day)) + rest, true
}

func (c *compiler) duration(n *node, fallback, least time.Duration) time.Duration {
	if n == nil {
		return fallback
	}
	d, ok := parseDuration(n.text)
	switch {
	case !ok:
		c.mustBe(n, "a duration such as 500ms, 30s, 5m, 2h or 7d, up to 3650d")
	case d < least:
		c.mustBe(n, "at least "+least.String())
	default:
		return d
	}
	return fallback
}

func (c *compiler) template(n *node) Template {
	text := c.words(n)
	if strings.Contains(variable.ReplaceAllString(text, ""), "${") {
		c.fail(n, `a variable is written ${NAME}, with only letters, digits and "_" and no default`)
	}
	return Template(text)
}

// secret never quotes the value.
func (c *compiler) secret(n *node) Template {
	if n == nil {
		return ""
	}
	if text := strings.TrimSpace(n.text); text != "" && variable.FindString(text) == text {
		return Template(text)
	}
	c.fail(n, "must be a ${VARIABLE}, because the manifest's text is stored")
	return ""
}
