package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/gitview"
)

// job is a Spec that has been checked, with its paths resolved.
type job struct {
	Spec
	// root is Root, and home the user's home folder, with no link in them.
	root, home string
	// secret are the absolute paths that nothing may show.
	secret []string
	hidden pathSet
	limits limits
	tools  *toolchain
	// repository is nil outside of one.
	repository *gitview.Repository
	// warming says that this is a warm-up of Go's cache, and warm is the mark of the one that this job relies on.
	warming bool
	warm    string
}

// credentials are hidden wherever the home folder would show: the workspace or Spec.Read may hold it.
var credentials = strings.Fields(`.ssh .gnupg .aws .azure .kube .docker .netrc .npmrc .yarnrc .yarnrc.yml
	.pypirc .pip .condarc .gitconfig .git-credentials .pgpass .vault-token .terraform.d .password-store
	.cargo/credentials .cargo/credentials.toml .m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties
	.gem/credentials .local/share/keyrings .bash_history .zsh_history Library/Keychains`)

// settingsFolder is hidden like credentials, but Spec.Read may name a part of it.
const settingsFolder = ".config"

func newJob(spec Spec) (*job, error) {
	if len(spec.Args) == 0 || spec.Args[0] == "" {
		return nil, errors.New("the command is empty")
	}
	if slices.ContainsFunc(spec.Args, func(arg string) bool { return strings.Contains(arg, "\x00") }) {
		return nil, errors.New("the command holds a NUL character")
	}
	for name, value := range spec.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return nil, fmt.Errorf("%q cannot be set in a command's environment", name)
		}
	}
	for _, path := range slices.Concat([]string{spec.Root, spec.State}, spec.Secret, spec.Read) {
		if !filepath.IsAbs(path) {
			return nil, fmt.Errorf("the sandbox needs an absolute path, not %q", path)
		}
	}
	j := &job{Spec: spec, hidden: pathSet{}, limits: defaultLimits}
	if spec.Memory != 0 {
		j.limits.memory = spec.Memory
	}
	var err error
	if j.root, err = filepath.EvalSymlinks(spec.Root); err != nil {
		return nil, fmt.Errorf("find the workspace: %w", err)
	}
	if j.root == "/" {
		return nil, errors.New("the workspace cannot be the whole file system")
	}
	if err := os.MkdirAll(j.goCache(), 0o700); err != nil {
		return nil, err
	}
	if j.State, err = filepath.EvalSymlinks(spec.State); err != nil {
		return nil, err
	}
	j.repository = gitview.Find(j.root)
	if err := j.conceal(); err != nil {
		return nil, err
	}
	j.tools = j.findToolchain()
	if i := slices.IndexFunc(j.tools.asked, holdsTheSystem); i >= 0 {
		return nil, fmt.Errorf("commands cannot be given %s to read: name the folders that they need", j.tools.asked[i])
	}
	return j, nil
}

// conceal sorts what must not be seen into secret and, inside the workspace, hidden.
func (j *job) conceal() error {
	secret := append([]string{j.State}, j.Secret...)
	if j.repository != nil {
		secret = append(secret, j.repository.Dir, j.repository.Common)
	}
	if home, err := filepath.EvalSymlinks(os.Getenv("HOME")); err == nil && filepath.IsAbs(home) {
		j.home = home
		j.hide(filepath.Join(home, settingsFolder))
		for _, name := range credentials {
			secret = append(secret, filepath.Join(home, name))
		}
	}
	for _, path := range secret {
		path, err := filepath.EvalSymlinks(path)
		if err != nil {
			continue
		}
		if path == j.root {
			return fmt.Errorf("the workspace %s holds credentials or Rein's own data, so no command may run there", j.Root)
		}
		j.secret = append(j.secret, path)
		j.hide(path)
	}
	parents := map[string]string{}
	for _, path := range j.Hidden {
		if !filepath.IsLocal(path) || filepath.Clean(path) == "." {
			return fmt.Errorf("%q is not a path inside the workspace, so it cannot be hidden", path)
		}
		dir, name := filepath.Split(filepath.Join(j.root, path))
		if _, known := parents[dir]; !known {
			parents[dir] = dir
			if resolved, err := filepath.EvalSymlinks(dir); err == nil {
				parents[dir] = resolved
			}
		}
		j.hide(filepath.Join(parents[dir], name))
	}
	j.hidden[".git"] = true
	return nil
}

func (j *job) hide(path string) {
	if rel, ok := strings.CutPrefix(path, j.root+"/"); ok {
		j.hidden[rel] = true
	}
}

// isSecret reports whether path, which has no link in it, is or is below a secret.
func (j *job) isSecret(path string) bool {
	return slices.ContainsFunc(j.secret, func(secret string) bool { return within(secret, path) })
}

// within reports whether path is dir, or is below it. Both are clean and absolute.
func within(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// pathSet holds clean relative paths.
type pathSet map[string]bool

// covers reports whether the set holds path, or a folder above it.
func (s pathSet) covers(path string) bool {
	for !s[path] {
		cut := strings.LastIndexByte(path, '/')
		if cut < 0 {
			return false
		}
		path = path[:cut]
	}
	return true
}

// tops returns, sorted, the paths that are below no other.
func (s pathSet) tops() []string {
	var tops []string
	for path := range s {
		if !s.covers(filepath.Dir(path)) {
			tops = append(tops, path)
		}
	}
	slices.Sort(tops)
	return tops
}
