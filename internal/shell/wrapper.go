package shell

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// wrapper says where, among a program's arguments, is the command that it runs.
type wrapper struct {
	valued options
	// operands is how many come between the options and the command.
	operands int
	// script lists the options whose value is a shell line, and inert those with which nothing runs.
	script, inert options
	// joins is set if the words are joined and given to a shell.
	joins bool
	// runner is set for a tool that runs a command in a project's environment. See Segment.within.
	runner bool
}

var wrappers = map[string]wrapper{
	"builtin": {}, "busybox": {}, "nohup": {}, "setsid": {}, "unbuffer": {}, "noglob": {}, "nocorrect": {},
	"caffeinate": {valued: "-t -w"},
	"chroot":     {valued: "--userspec --groups", operands: 1},
	"chrt":       {operands: 1},
	"command":    {inert: "-v -V"},
	"doas":       {valued: "-u -C"},
	"env":        {valued: "-u -C -P -a --unset --chdir --argv0", script: "-S --split-string"},
	"eval":       {joins: true},
	"exec":       {valued: "-a"},
	"flock":      {valued: "-w -E --timeout --wait --conflict-exit-code", script: "-c --command", operands: 1},
	"ionice":     {valued: "-c -n --class --classdata"},
	"nice":       {valued: "-n --adjustment"},
	"parallel":   {valued: "-j -n -N -I -a -S --jobs", joins: true},
	"script":     {script: "-c --command", operands: 1},
	"stdbuf":     {valued: "-i -o -e --input --output --error"},
	"strace":     {valued: "-e -o -p -s -u -E -P"},
	"su":         {valued: "-s -g -G --shell --group", script: "-c --command", operands: 1},
	"sudo":       {valued: "-u -g -h -p -r -t -C -D -R -T -U --user --group --host --prompt --role --type --chdir --chroot --close-from"},
	"taskset":    {operands: 1},
	"time":       {valued: "-f -o --format --output"},
	"timeout":    {valued: "-k -s --kill-after --signal", operands: 1},
	"watch":      {valued: "-n --interval", joins: true},
	"xargs":      {valued: "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"},

	"bundle exec": {runner: true}, "bunx": {runner: true}, "cross-env": {runner: true}, "pipenv run": {runner: true}, "pipx run": {runner: true},
	"pnpm dlx": {runner: true}, "pnpm exec": {runner: true}, "poetry run": {runner: true}, "yarn dlx": {runner: true}, "yarn exec": {runner: true},
	"git bisect run":        {runner: true},
	"git rebase":            {script: "-x --exec", operands: 1, runner: true},
	"git submodule foreach": {joins: true, runner: true},
	"npm exec":              {valued: "-p -w --package --workspace", script: "-c --call", runner: true},
	"npx":                   {valued: "-p -w --package --workspace", script: "-c --call", runner: true},
	"ssh":                   {valued: "-b -c -D -E -F -i -J -L -l -o -p -R -S", operands: 1, joins: true, runner: true},
	"uv run":                {valued: "-p --python --with --extra --group --project --package --directory --env-file", runner: true},
	"uvx":                   {valued: "-p --python --with --from", runner: true},
	"xvfb-run":              {valued: "-e -f -n -s --server-args", runner: true},
}

var (
	shells     = []string{"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh", "fish"}
	assignment = regexp.MustCompile(`^\w+=`)
	// A shell that is given one of these as its script reads what another command wrote.
	piped = regexp.MustCompile(`^(-$|/dev/|/proc/)`)
)

// unwrap reads what the command of the segment at an index runs.
func (r *reader) unwrap(at int, words []word) {
	name, args := program(words[0]), words[1:]
	switch {
	case slices.Contains(shells, name):
		r.shell(at, args)
	case name == "source" || name == ".":
		r.sourced(at, args[:min(1, len(args))])
	case name == "find":
		r.find(args)
	case name == "trap":
		if _, rest := options("").split(args); len(rest) > 1 && rest[0].value != "-" {
			r.evaluate(at, rest[0])
		}
	case name == "alias":
		for _, arg := range args {
			if _, body, ok := strings.Cut(arg.value, "="); ok {
				r.evaluate(at, word{value: body, computed: arg.computed})
			}
		}
	default:
		for n := 0; n <= min(2, len(args)); n++ {
			if w, ok := wrappers[strings.TrimSpace(name+" "+join(args[:n]).value)]; ok {
				r.wrapped(at, name, w, args[n:])
				return
			}
		}
	}
}

func (r *reader) wrapped(at int, name string, w wrapper, args []word) {
	first, valued := len(r.found), w.valued+" "+w.script
	given, rest := valued.split(args)
	if w.operands > 0 {
		rest = rest[min(w.operands, len(rest)):]
		var later map[string]word
		later, rest = valued.split(rest)
		maps.Copy(given, later)
	}
	if slices.ContainsFunc(strings.Fields(string(w.inert)), func(option string) bool { _, ok := given[option]; return ok }) {
		return
	}
	for _, option := range strings.Fields(string(w.script)) {
		if script, ok := given[option]; ok {
			r.evaluate(at, join(append([]word{script}, rest...)))
			rest = nil
		}
	}
	for !w.joins && len(rest) > 0 && (assignment.MatchString(rest[0].value) || rest[0].value == "-") {
		rest = rest[1:]
	}
	switch _, braces := given["-i"]; {
	case len(rest) == 0:
	case w.joins:
		r.evaluate(at, join(rest))
	case name != "xargs":
		r.command(rest)
	case braces:
		r.command(replaced(rest, "{}"))
	default:
		r.command(append(replaced(rest, cmp.Or(given["-I"].value, given["-J"].value, given["--replace"].value, "{}")), fromInput))
	}
	if w.runner {
		r.found[at].within, r.found = slices.Clone(r.found[first:]), r.found[:first]
	}
}

func (r *reader) shell(at int, args []word) {
	// To a shell, +o is an option as -o is.
	args = slices.Clone(args)
	for i, arg := range args {
		if flags, ok := strings.CutPrefix(arg.value, "+"); ok {
			args[i].value = "-" + flags
		}
	}
	given, rest := options("-o -O --rcfile --init-file").split(args)
	has := func(option string) bool { _, ok := given[option]; return ok }
	switch {
	case has("--version"):
	case has("-c") && len(rest) > 0:
		r.evaluate(at, rest[0])
	case has("-s"):
		r.sourced(at, nil)
	default:
		r.sourced(at, rest)
	}
}

// sourced reads a shell's script: the file that is the first of args, or else its standard input.
func (r *reader) sourced(at int, args []word) {
	switch input := r.input; {
	case len(args) > 0 && !piped.MatchString(args[0].value):
		r.found[at].opaque = r.found[at].opaque || args[0].computed
	case input != nil:
		r.evaluate(at, *input)
	default:
		r.found[at].opaque = true
	}
}

func (r *reader) find(args []word) {
	for i := 0; i < len(args); i++ {
		if options("-exec -execdir -ok -okdir").has(args[i].value) {
			start := i + 1
			for i < len(args) && args[i].value != ";" && (args[i].value != "+" || args[i-1].value != "{}") {
				i++
			}
			r.command(replaced(args[start:i], "{}"))
		}
	}
}

// evaluate reads a word as a line of its own.
func (r *reader) evaluate(at int, script word) {
	r.found[at].opaque = r.found[at].opaque || script.computed
	r.spend(len(script.value))
	r.script(script.value)
}

func join(words []word) (joined word) {
	values := make([]string, len(words))
	for i, w := range words {
		values[i], joined.computed = w.value, joined.computed || w.computed || w.glob
	}
	joined.value = strings.Join(values, " ")
	return joined
}

// replaced marks the words in which a program will put something for its placeholder.
func replaced(words []word, placeholder string) []word {
	words = slices.Clone(words)
	for i, w := range words {
		words[i].computed = w.computed || strings.Contains(w.value, placeholder)
	}
	return words
}
