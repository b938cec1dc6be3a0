package manifest

import (
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	syntaxPlace = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	tabIndent   = regexp.MustCompile(`^ *\t\s*[^\s#]`)
)

// explainSyntax gives the line and the cause of an error of the YAML parser.
func explainSyntax(err error, lines []string) (line int, message string) {
	named, cause := splitSyntax(err)
	line = min(max(named, 1), len(lines))
	// The parser names where the enclosing block began, or no line at all. The line at fault is
	// the first whose inclusion brings on the same error.
	first := line
	line += sort.Search(len(lines)-first, func(more int) bool {
		cutErr := yaml.Unmarshal([]byte(strings.Join(lines[:first+more], "\n")+"\n"), new(yaml.Node))
		return cutErr != nil && cutErr.Error() == err.Error()
	})
	if line == len(lines) && strings.TrimSpace(lines[line-1]) == "" {
		line = first
	}
	near := lines[max(line-2, 0):line]
	if tabIndent.MatchString(lines[line-1]) {
		return line, "the line is indented with a tab; YAML takes only spaces"
	}
	if i := slices.IndexFunc(near, hasFalseSpace); i >= 0 {
		return line - len(near) + 1 + i, "the line has a no-break space where YAML needs a plain one"
	}
	if strings.Contains(cause, "did not find expected") || strings.Contains(cause, "mapping values") {
		cause += ` (check the indentation; a value needs single quotes around it if it starts with a quote, holds ": ", or holds brackets inside braces)`
	}
	return line, "invalid YAML: " + cause
}

func splitSyntax(err error) (line int, cause string) {
	cause = err.Error()
	if m := syntaxPlace.FindStringSubmatch(cause); m != nil {
		line, _ = strconv.Atoi(m[1]) // 0 where there is none
		cause = cause[len(m[0]):]
	}
	return line, cause
}

func hasFalseSpace(line string) bool {
	return strings.Contains(line, ":\u00a0") || strings.HasPrefix(strings.TrimLeft(line, " -"), "\u00a0")
}
