// Package shell says what a shell line would run and which paths it names. It is pure, and reads
// only the line: what a script or an interpreter then does is for a sandbox to bound.
package shell

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// The limits on a line.
const (
	maxLineBytes = 64 << 10
	maxSegments  = 1000
	// maxDepth counts commands within commands, whether by syntax or through a wrapper.
	maxDepth = 32
	// maxSpelledBytes bounds the words of a line once its braces, wrappers and paths are spelled out.
	// Each counts for wordBytes more than its length.
	maxSpelledBytes = 4 << 20
	wordBytes       = 32
)

// Segment is one simple command of a line.
type Segment struct {
	// Text is the words with a space between them, each in quotes only if it needs them.
	// What the shell will compute stands as it was written. Redirections are left out.
	Text string
	// Words are the command's name and arguments, without their quotes.
	Words []string

	words []word
	// opaque is set if the command runs something that the line does not spell out.
	opaque bool
	// named are more words that may be paths, and written are the targets of redirections.
	named, written []place
	// within is what a project's runner, such as npx, runs. Rules do not see it, so that one
	// which allows `npx jest` need not allow `jest` too.
	within []Segment
}

// Segments returns every simple command that a line holds, wherever it stands, and what wrappers
// such as sudo, xargs and `sh -c` run. A command with variables set before it, with a system
// folder in its name or with options before its subcommand comes again in its plain spelling.
func Segments(line string) ([]Segment, error) {
	if len(line) > maxLineBytes {
		return nil, fmt.Errorf("the line is longer than %d bytes", maxLineBytes)
	}
	r := &reader{folders: []string{"."}}
	if r.script(line); r.err != nil {
		return nil, r.err
	}
	return r.found, nil
}

// reader collects the segments of one line.
type reader struct {
	found []Segment
	err   error
	// source is the script that is being read, and input the here-document of the current command.
	source string
	input  *word
	// folders are those that the shell may be in by now.
	folders              []string
	depth, count, length int
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// The parser takes a carriage return for a space, and shells take it for a letter. So it is
// parsed as a noncharacter, which no text has.
const carriageReturn = "\uFDD0"

func (r *reader) script(source string) {
	if strings.ContainsAny(source, "\x00"+carriageReturn) {
		r.fail("the line is not text")
	}
	outer := r.source
	r.source = strings.ReplaceAll(source, "\r", carriageReturn)
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(r.source), "")
	if err == nil {
		err = r.unambiguous(file)
	}
	if err != nil {
		r.fail("the line cannot be parsed: %w", err)
	} else {
		r.walk(file)
	}
	r.source = outer
}

// deeper runs read one level further in.
func (r *reader) deeper(read func()) {
	if r.depth++; r.depth > maxDepth {
		r.fail("the line nests commands more than %d deep", maxDepth)
	} else if r.err == nil {
		read()
	}
	r.depth--
}

// walk reads the statements below a node.
func (r *reader) walk(root syntax.Node) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Stmt:
			r.deeper(func() { r.statement(n) })
			return false
		case *syntax.Subshell, *syntax.CmdSubst, *syntax.ProcSubst:
			if node != root {
				before := r.folders
				r.walk(node)
				r.folders = before
				return false
			}
		case *syntax.ParamExp:
			// One sets a variable for the commands that follow, and the other runs what a variable holds.
			if n.Exp != nil && (n.Exp.Op == syntax.AssignUnset || n.Exp.Op == syntax.AssignUnsetOrNull) {
				r.construct(n)
			} else if n.Exp != nil && n.Exp.Op == syntax.OtherParamOps && n.Exp.Word.Lit() == "P" {
				r.construct(n).opaque = true
			}
		}
		return r.err == nil
	})
}

// statement reads one statement, and returns the folders that the shell may be in if it succeeds.
func (r *reader) statement(s *syntax.Stmt) (ok []string) {
	before, first := r.folders, len(r.found)
	switch cmd := s.Cmd.(type) {
	case nil:
	case *syntax.BinaryCmd:
		if ok = r.statement(cmd.X); r.err != nil {
			return nil
		}
		either := r.folders
		if cmd.Op == syntax.AndStmt {
			r.folders = ok
		}
		r.deeper(func() { ok = r.statement(cmd.Y) })
		if r.folders = union(either, r.folders); cmd.Op != syntax.AndStmt {
			ok = nil
		}
	case *syntax.CallExpr:
		ok = r.call(cmd, s.Redirs)
	case *syntax.Subshell:
		r.walk(cmd)
		r.folders = before
	default:
		r.compound(cmd)
	}
	if ok == nil || s.Negated {
		ok = r.folders
	}
	for _, redirect := range s.Redirs {
		if len(r.found) == first {
			r.construct(redirect)
		}
		r.redirect(redirect, first, before)
	}
	return ok
}

func (r *reader) compound(cmd syntax.Command) {
	before, first := r.folders, len(r.found)
	var named []place
	switch n := cmd.(type) {
	case *syntax.DeclClause:
		words := []word{literal(n.Variant.Value)}
		for _, assign := range n.Args {
			words = append(words, r.assignment(assign))
		}
		r.add(words)
	case *syntax.TestClause, *syntax.ArithmCmd, *syntax.LetClause:
		// To a POSIX shell these are ordinary commands.
		r.construct(n)
	case *syntax.ForClause:
		if loop, ok := n.Loop.(*syntax.WordIter); ok {
			named = r.places(r.folders, r.words(loop.Items)...)
			// A loop over PATH changes what the names in its body mean.
			if name := loop.Name.Value; len(name) > 2 && name == strings.ToUpper(name) {
				r.construct(loop)
			}
		}
	}
	r.walk(cmd)
	if len(r.found) > first {
		r.found[first].named = append(r.found[first].named, named...)
	}
	switch cmd.(type) {
	case *syntax.ForClause, *syntax.WhileClause, *syntax.FuncDecl:
		if !slices.Equal(before, r.folders) {
			r.folders = union(r.folders, []string{unknownFolder})
		}
	}
}

// add records a segment. The pointer holds until the next one.
func (r *reader) add(words []word) *Segment {
	s := Segment{words: words, named: r.places(r.folders, words...)}
	var texts []string
	for _, w := range words {
		if w.text != "" {
			s.Words, texts = append(s.Words, w.value), append(texts, w.text)
		}
	}
	s.Text = strings.Join(texts, " ")
	if r.count++; r.count > maxSegments {
		r.fail("the line has more than %d commands", maxSegments)
	}
	r.spend(len(s.Text))
	r.found = append(r.found, s)
	return &r.found[len(r.found)-1]
}

// construct records as a segment some syntax that acts, and is no command.
func (r *reader) construct(node syntax.Node) *Segment {
	text := r.written(node)
	return r.add([]word{{value: text, text: text, computed: true}})
}

func (r *reader) spend(bytes int) {
	if r.length += bytes + wordBytes; r.length > maxSpelledBytes {
		r.fail("the line expands to more than %d bytes", maxSpelledBytes)
	}
}
