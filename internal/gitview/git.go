package gitview

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// git runs plumbing commands on one repository.
type git struct {
	ctx          context.Context
	program, dir string
	env          []string
}

// restraints keep git from starting any other program, whatever a repository's settings say.
var restraints = []string{"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "protocol.allow=never"}

// reading is git on the user's repository, with the user's settings. Only settings and refs are read that way.
func (r *Repository) reading(ctx context.Context, program, dir string) git {
	env := []string{"GIT_DIR=" + r.Dir}
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"} {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return git{ctx, program, dir, env}
}

// making is git on the view, which borrows the user's objects meanwhile. It has no settings but
// the view's, so no filter, and an empty working tree.
func (r *Repository) making(ctx context.Context, program, view, empty string) git {
	objects := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(r.Common) + `/objects"`
	return git{ctx, program, empty, []string{
		"GIT_DIR=" + view, "GIT_WORK_TREE=" + empty, "GIT_ALTERNATE_OBJECT_DIRECTORIES=" + objects,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null",
	}}
}

func (g git) run(input string, args ...string) (string, error) {
	cmd := exec.CommandContext(g.ctx, g.program, slices.Concat(restraints, args)...) //nolint:gosec // fixed commands
	cmd.Dir, cmd.Stdin = g.dir, strings.NewReader(input)
	cmd.Env = append([]string{"LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none", "GIT_NO_REPLACE_OBJECTS=1", "GIT_FLUSH=0"}, g.env...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], errors.Join(g.ctx.Err(), err), bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}

// ask is run for a question to which git answers "none" with exit code 1.
func (g git) ask(args ...string) (string, error) {
	out, err := g.run("", args...)
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) && exit.ExitCode() == 1 {
		return "", nil
	}
	return strings.TrimSuffix(out, "\n"), err
}

// records splits output in which end follows each record.
func records(out, end string) []string {
	all := strings.Split(out, end)
	return all[:len(all)-1]
}

// joined is the reverse of records.
func joined(records []string, end string) string {
	if len(records) == 0 {
		return ""
	}
	return strings.Join(records, end) + end
}
