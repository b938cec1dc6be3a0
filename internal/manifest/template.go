package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Template is text that may hold ${VAR}. Only the process that uses the value resolves it.
type Template string

var variable = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)

// Variables lists the names that t refers to.
func (t Template) Variables() []string {
	var names []string
	for _, m := range variable.FindAllStringSubmatch(string(t), -1) {
		names = append(names, m[1])
	}
	return names
}

// Resolve fills in the variables from the environment.
func (t Template) Resolve() (string, error) {
	var err error
	text := variable.ReplaceAllStringFunc(string(t), func(ref string) string {
		value, set := os.LookupEnv(ref[2 : len(ref)-1])
		if !set {
			err = fmt.Errorf("the environment variable %s is not set", ref[2:len(ref)-1])
		}
		return value
	})
	return text, err
}

// minConcealed keeps a value such as "1" or "v2" from mangling every text that it occurs in.
const minConcealed = 6

// Concealer puts ${VAR} back wherever text from a backend or an error quotes a variable's value,
// as it is or as JSON or a URL spells it.
func Concealer(templates ...Template) *strings.Replacer {
	names := map[string]string{}
	for _, t := range templates {
		for _, name := range t.Variables() {
			// A header is sent without the line break that a secret from a file ends in.
			if value := strings.TrimSpace(os.Getenv(name)); len(value) >= minConcealed {
				quoted, _ := jsontext.AppendQuote(nil, value) // the only error is invalid UTF-8, which it mends
				names[value], names[string(quoted[1:len(quoted)-1])], names[url.QueryEscape(value)] = name, name, name
			}
		}
	}
	// The longest goes first, so that a value which starts with another leaves no rest behind.
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(names), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, value, "${"+names[value]+"}")
	}
	return strings.NewReplacer(pairs...)
}
