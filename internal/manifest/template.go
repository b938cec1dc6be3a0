package manifest

import (
	"fmt"
	"os"
	"regexp"
	"strings"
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

// Concealer puts ${VAR} back wherever text from a backend or an error quotes a variable's value.
func Concealer(templates ...Template) *strings.Replacer {
	var pairs []string
	for _, t := range templates {
		for _, name := range t.Variables() {
			if value := os.Getenv(name); len(value) >= minConcealed {
				pairs = append(pairs, value, "${"+name+"}")
			}
		}
	}
	return strings.NewReplacer(pairs...)
}
