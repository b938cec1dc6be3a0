package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// call reads a simple command. For one that changes the folder, it returns where that leads.
func (r *reader) call(call *syntax.CallExpr, redirects []*syntax.Redirect) (ok []string) {
	words, first := r.words(call.Args), len(r.found)
	var assigned []word
	for _, assign := range call.Assigns {
		assigned = append(assigned, r.assignment(assign))
	}
	if len(assigned) > 0 {
		r.add(slices.Concat(assigned, words))
	}
	r.input = nil
	for _, redirect := range redirects {
		r.input = r.standardInput(redirect)
	}
	before := r.folders
	r.command(words)
	if slices.ContainsFunc(slices.Concat(assigned, words), func(w word) bool { return !w.computed && subscript.MatchString(w.value) }) && len(r.found) > first {
		r.found[first].opaque = true
	}
	after := r.folders
	r.folders = before
	r.walk(call)
	r.folders = after
	return changeFolder(before, words)
}

// standardInput returns the text that the command reads once a redirection is made, if the line holds it.
func (r *reader) standardInput(redirect *syntax.Redirect) *word {
	switch op := redirect.Op; {
	case redirect.N != nil && redirect.N.Value != "0", redirect.N == nil && !strings.HasPrefix(op.String(), "<"):
		return r.input
	case op == syntax.WordHdoc:
		return new(r.word(redirect.Word))
	case redirect.Hdoc == nil:
		return nil
	case r.word(redirect.Word).value != r.written(redirect.Word):
		return new(literal(restore(redirect.Hdoc.Lit())))
	}
	return new(r.word(&syntax.Word{Parts: []syntax.WordPart{&syntax.DblQuoted{Parts: redirect.Hdoc.Parts}}}))
}

// command records a command, its plain spelling, and whatever it runs in turn.
func (r *reader) command(words []word) {
	if len(words) == 0 {
		return
	}
	at := len(r.found)
	r.add(words).opaque = words[0].computed || words[0].glob
	if plain := plainly(words); !slices.Equal(plain, words) {
		r.add(plain)
	}
	if program(words[0]) == "tee" {
		r.found[at].written = r.targets(r.folders, slices.DeleteFunc(slices.Clone(words[1:]), word.option)...)
	}
	r.folders = union(r.folders, changeFolder(r.folders, words))
	r.deeper(func() { r.unwrap(at, plainly(words)) })
}

// program returns the name that a command is known by. macOS finds it in any letter case.
func program(name word) string { return strings.ToLower(path.Base(name.value)) }

var systemFolders = []string{"/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"}

// leading lists, for programs with subcommands, the options before one that take a value.
var leading = map[string]options{
	"git":     "-C -c --git-dir --work-tree --namespace --config-env --attr-source",
	"docker":  "-c -H -l --config --context --host --log-level --tlscacert --tlscert --tlskey",
	"kubectl": "-n -s -v --namespace --context --cluster --kubeconfig --server --user --token --as --request-timeout",
	"helm":    "-n --namespace --kube-context --kubeconfig",
}

// plainly spells a command as a rule would. A program of the project, such as ./gradlew, keeps its path.
func plainly(words []word) []word {
	name, args := words[0], words[1:]
	if slices.Contains(systemFolders, path.Dir(name.value)) && !name.computed && !name.glob {
		name = literal(path.Base(name.value))
	}
	if valued, ok := leading[program(name)]; ok {
		if _, rest := valued.split(args); len(rest) > 0 {
			args = rest
		}
	}
	return append([]word{name}, args...)
}

// options lists the options of a program that take a value, with spaces between them.
type options string

func (o options) has(name string) bool { return slices.Contains(strings.Fields(string(o)), name) }

// split reads the options at the start of args as getopt does, and returns them with what follows.
func (o options) split(args []word) (given map[string]word, rest []word) {
	given = map[string]word{}
	for len(args) > 0 && args[0].option() {
		arg := args[0]
		if args = args[1:]; arg.value == "--" {
			break
		}
		name, value, attached := strings.Cut(arg.value, "=")
		if !strings.HasPrefix(name, "--") {
			for i, letter := range arg.value[1:] {
				if name, value = "-"+string(letter), arg.value[min(i+2, len(arg.value)):]; o.has(name) {
					break
				}
				given[name] = word{}
			}
			attached = value != ""
		}
		if given[name] = (word{value: value, computed: arg.computed}); o.has(name) && !attached && len(args) > 0 {
			given[name], args = args[0], args[1:]
		}
	}
	return given, args
}
