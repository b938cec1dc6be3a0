package shell

import (
	"errors"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// surroundings is what a node stands within.
type surroundings struct{ expansion, substitution, backquotes bool }

// unambiguous refuses the forms in which some shell finds a command that the parser does not.
func (r *reader) unambiguous(file *syntax.File) error {
	form := ""
	if strings.Contains(r.source, "$\\\n") {
		form = "a line that is continued after $"
	}
	stack := []surroundings{{}}
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			stack = stack[:len(stack)-1]
			return true
		}
		in := stack[len(stack)-1]
		if form == "" && r.err == nil {
			form = r.ambiguous(node, in)
		}
		switch n := node.(type) {
		case *syntax.ParamExp, *syntax.ArithmExp:
			in.expansion = true
		case *syntax.CmdSubst:
			in = surroundings{substitution: true, backquotes: in.backquotes || n.Backquotes}
		case *syntax.ProcSubst:
			in.substitution = true
		}
		stack = append(stack, in)
		return true
	})
	if form != "" {
		return errors.New("shells disagree on " + form)
	}
	return nil
}

func (r *reader) ambiguous(node syntax.Node, in surroundings) (form string) {
	text := ""
	switch n := node.(type) {
	case *syntax.ExtGlob:
		return "extended globs"
	case *syntax.Lit:
		text = n.Value
	case *syntax.Comment:
		if text = n.Text; strings.HasSuffix(text, "\\\n") {
			return "a comment that ends in a backslash"
		}
	case *syntax.SglQuoted:
		if text = n.Value; n.Dollar && strings.Contains(text, `\'`) {
			return `\' within $'...'`
		} else if in.expansion && strings.ContainsAny(text, "$`\"}") {
			return "single quotes within an expansion"
		}
	case *syntax.Stmt:
		for _, redirect := range n.Redirs {
			// A POSIX shell ends the command at the &, and runs the words that follow.
			if (redirect.Op == syntax.RdrAll || redirect.Op == syntax.AppAll) && n.Cmd != nil && n.Cmd.End().After(redirect.Pos()) {
				return "words after " + redirect.Op.String()
			}
		}
	case *syntax.Redirect:
		if (n.Op == syntax.Hdoc || n.Op == syntax.DashHdoc) && !r.endsPlainly(n, in) {
			return "where this here-document ends"
		}
	}
	if in.backquotes && strings.Contains(text, "`") {
		return "a quoted backquote within backquotes"
	}
	return ""
}

var delimiter = regexp.MustCompile(`^(?:\\?([^\\'"$` + "`" + `]+)|'([^'\n]+)'|"([^\\"$` + "`" + `]+)")$`)

// endsPlainly reports whether no line of a here-document could be taken for its end. Bash joins
// continued lines first, looks within substitutions, and within one stops at a line such as "EOF)".
func (r *reader) endsPlainly(doc *syntax.Redirect, in surroundings) bool {
	m := delimiter.FindStringSubmatch(r.written(doc.Word))
	if m == nil || doc.Hdoc == nil {
		return m != nil
	}
	body := r.written(doc.Hdoc)
	r.spend(len(body))
	lines := strings.Split(strings.ReplaceAll(body, "\\\n", ""), "\n")
	for _, line := range lines[:len(lines)-1] {
		if doc.Op == syntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		if rest, ok := strings.CutPrefix(line, m[1]+m[2]+m[3]); ok && (rest == "" || in.substitution && strings.Contains(rest, ")")) {
			return false
		}
	}
	return true
}
