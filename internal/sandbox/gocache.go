package sandbox

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Go trusts its build cache, so whoever writes there decides what a later gate tests. A command
// therefore gets a copy that is dropped. The cache itself is written only by a warm-up: a run
// of Go's own tools, in a sandbox too, that compiles what the command will need and runs none of it.

// staleCache is how much a command may add to its copy before the next run warms up again.
var staleCache = limits{disk: 8 << 20, files: 1 << 20}

func (j *job) goCache() string { return filepath.Join(j.State, "go-build") }

// warmMark exists while a warm-up is not needed.
func (j *job) warmMark(args []string) string {
	return filepath.Join(j.State, "warm", fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(args, "\x00")))))
}

// warmUp only saves time, so it has no error: the command itself will show what is wrong.
func (j *job) warmUp(ctx context.Context) {
	args := goBuilds(j.Args, len(glob(j.root, "go.mod go.work")) > 0)
	if len(args) == 0 {
		return
	}
	j.warm = j.warmMark(args)
	program, nothing := j.tools.lookPath("go"), j.tools.lookPath("true")
	if _, err := os.Stat(j.warm); err == nil || program == "" || nothing == "" {
		return
	}
	if deadline, bounded := ctx.Deadline(); bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	// The settings of the manifest are left out, and so is every program of the workspace.
	path := slices.DeleteFunc(slices.Clone(j.tools.path), func(dir string) bool { return j.tools.resolve(dir) == "" })
	warmer := *j
	warmer.warm, warmer.warming, warmer.Stdin, warmer.Proxy, warmer.SplitOutput = "", true, nil, nil, false
	warmer.Env = map[string]string{"PATH": strings.Join(path, string(filepath.ListSeparator))}
	warmer.Args = slices.Concat([]string{program}, args)
	// To stamp a version, go would run the hooks of any kind of repository that it finds in the workspace.
	warmer.Args = slices.Insert(warmer.Args, 4, "-buildvcs=false")
	if args[0] == "test" {
		warmer.Args = slices.Insert(warmer.Args, 4, "-exec="+nothing, "-count=1")
	}
	result, err := warmer.run(ctx)
	if err != nil {
		return
	}
	defer result.Close() //nolint:errcheck // the next run removes what is left
	if result.Killed == "" && os.MkdirAll(filepath.Dir(j.warm), 0o700) == nil {
		_ = os.WriteFile(j.warm, nil, 0o600)
	}
}

// cool asks for another warm-up.
func (j *job) cool() { _ = os.Remove(j.warm) }

var (
	// compileFlag changes what is compiled, and names no program.
	compileFlag = regexp.MustCompile(`^--?(race|trimpath|cover|covermode=\w+|coverpkg=[\w./,-]+|tags=[\w.,]+|mod=(vendor|readonly))$`)
	goPackage   = regexp.MustCompile(`^\.(/[\pL\pN_./-]*)?$`)
	buildTool   = regexp.MustCompile(`^(make|just|task|mage|gotestsum|.*\.sh)$`)
	operator    = regexp.MustCompile(`[;&|()\n]`)
)

// goBuilds guesses what a command will compile, as the arguments of go: a verb, -C and a folder, flags and packages.
// A wrong guess costs only time.
func goBuilds(command []string, inModule bool) []string {
	if len(command) == 3 && command[1] == "-c" {
		command = command[2:]
	}
	dir := "."
	var fallback []string
	for _, segment := range operator.Split(strings.Join(command, " "), -1) {
		words := strings.Fields(segment)
		for len(words) > 0 && (strings.Contains(words[0], "=") || words[0] == "env") {
			words = words[1:]
		}
		switch {
		case len(words) == 0:
		case len(words) == 2 && words[0] == "cd" && filepath.IsLocal(words[1]):
			dir = filepath.Join(dir, words[1])
		case len(words) > 1 && filepath.Base(words[0]) == "go" && slices.Contains([]string{"test", "vet", "build", "run"}, words[1]):
			return append([]string{strings.Replace(words[1], "run", "build", 1), "-C", dir}, compiled(words[2:])...)
		case inModule && buildTool.MatchString(words[0]):
			fallback = []string{"test", "-C", ".", "./..."}
		}
	}
	return fallback
}

// compiled keeps the words that say what to compile, the flags first.
func compiled(words []string) []string {
	var flags, packages []string
	for i, word := range words {
		if word == "-tags" && i+1 < len(words) {
			word += "=" + words[i+1]
		}
		switch {
		case strings.HasPrefix(word, "-coverprofile"):
			flags = append(flags, "-cover")
		case compileFlag.MatchString(word):
			flags = append(flags, word)
		case goPackage.MatchString(word) && (i == 0 || words[i-1] != "-o" && words[i-1] != "-coverprofile"):
			packages = append(packages, word)
		}
	}
	return append(flags, packages...)
}
