package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// toolchain is what a command may read outside the workspace. Its paths exist, and hold no link.
type toolchain struct {
	// read is read-only, and asked is the part that Spec.Read named.
	read, asked []string
	// stores hold downloaded dependencies. Their tools write there, so a command gets a copy.
	stores []string
	// masked are places inside the above that may hold credentials or other projects.
	masked []string
	// links are the links on the way to all of those, each with its target.
	links map[string]string
	// path is the command's PATH, and vars say where the tools' homes are.
	path []string
	vars map[string]string

	job *job
}

func (j *job) findToolchain() *toolchain {
	t := &toolchain{job: j, links: map[string]string{}, vars: goSettings(j.home)}
	t.resolve(j.Root)
	t.resolve(os.Getenv("HOME"))
	for _, pattern := range systemPaths {
		t.add(&t.read, glob("/", pattern)...)
	}
	for _, prefix := range systemPrefixes {
		t.mask(prefix, systemMasks)
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(dir) && !slices.Contains(t.path, dir) {
			t.path = append(t.path, dir)
			t.addPrograms(dir)
		}
	}
	for _, name := range programs {
		if program := t.lookPath(name); program != "" {
			t.add(&t.read, program)
			t.addInstallation(filepath.Dir(filepath.Dir(t.resolve(program))))
		}
	}
	for _, name := range installationVars {
		t.addInstallation(t.resolve(os.Getenv(name)))
	}
	t.addHomes()
	for _, name := range trustVars {
		t.add(&t.read, filepath.SplitList(os.Getenv(name))...)
	}
	t.maskPrivateSettings()
	for _, path := range j.Read {
		if resolved := t.resolve(path); resolved != "" && !j.isSecret(resolved) {
			t.asked = append(t.asked, resolved)
			t.mask(resolved, ".git "+settingsFolder)
		}
	}
	// A workspace that is part of a repository relies on what the folders above it provide.
	for dir := j.root; j.repository != nil && dir != j.repository.Top; {
		dir = filepath.Dir(dir)
		t.add(&t.read, glob(dir, inherited)...)
	}
	return t
}

// lookPath finds a program on PATH, but never in the workspace.
func (t *toolchain) lookPath(name string) string {
	for _, dir := range t.path {
		program := filepath.Join(dir, name)
		if executable(program) && t.resolve(program) != "" {
			return program
		}
	}
	return ""
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// addPrograms adds a folder of PATH. One that is itself a project is left out.
func (t *toolchain) addPrograms(dir string) {
	if resolved := t.resolve(dir); resolved != "" && len(glob(resolved, ".git")) == 0 {
		t.add(&t.read, resolved)
		t.addInstallation(filepath.Dir(resolved))
	}
}

// addInstallation adds the parts of prefix that a toolchain needs, if it holds one.
func (t *toolchain) addInstallation(prefix string) {
	if !filepath.IsAbs(prefix) || t.tooWide(prefix) {
		return
	}
	if !t.shows(prefix) {
		for _, kind := range installations {
			if len(glob(prefix, kind.mark)) > 0 {
				t.add(&t.read, glob(prefix, kind.parts)...)
			}
		}
	}
	t.mask(prefix, installationMasks)
}

func (t *toolchain) addHomes() {
	for _, h := range homes {
		dir := os.Getenv(h.variable)
		if set := t.vars[h.variable]; set != "" {
			dir = set
		}
		if dir == "" && t.job.home != "" {
			dir = filepath.Join(t.job.home, h.usual)
		}
		// GOPATH is a list, of which the first holds the downloads.
		dir, _, _ = strings.Cut(dir, string(filepath.ListSeparator))
		if _, err := os.Stat(dir); err != nil || !filepath.IsAbs(dir) { //nolint:gosec // the user's own environment
			continue
		}
		if h.variable != "" && t.vars[h.variable] == "" {
			t.vars[h.variable] = dir
		}
		t.add(&t.read, glob(dir, h.read)...)
		t.add(&t.stores, glob(dir, h.stores)...)
		t.mask(dir, h.masked)
	}
}

func (t *toolchain) add(list *[]string, paths ...string) {
	for _, path := range paths {
		resolved := t.resolve(path)
		if resolved == "" || t.tooWide(resolved) || t.job.isSecret(resolved) || slices.Contains(*list, resolved) {
			continue
		}
		// A store needs a mount of its own even where it can be read already.
		if list == &t.stores || !t.shows(resolved) {
			*list = append(*list, resolved)
		}
	}
}

func (t *toolchain) mask(dir, patterns string) {
	for _, path := range glob(dir, patterns) {
		if resolved := t.resolve(path); resolved != "" && !slices.Contains(t.masked, resolved) {
			t.masked = append(t.masked, resolved)
		}
	}
}

// maskPrivateSettings hides what only its owner may read among settings and certificates. That owner is root, who Rein may be.
func (t *toolchain) maskPrivateSettings() {
	for _, dir := range t.read {
		if !within("/etc", dir) && !slices.Contains(filepath.SplitList(os.Getenv("SSL_CERT_DIR")), dir) {
			continue
		}
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if info, err := entry.Info(); err == nil && info.Mode()&0o004 == 0 {
					t.masked = append(t.masked, path)
				}
			}
			return nil
		})
	}
}

// shows reports whether path can be read already.
func (t *toolchain) shows(path string) bool {
	above := func(dir string) bool { return within(dir, path) }
	return slices.ContainsFunc(t.read, above) && !slices.ContainsFunc(t.masked, above)
}

// tooWide reports whether dir holds more than a toolchain: the user's home, the workspace's neighbours, or sockets.
func (t *toolchain) tooWide(dir string) bool {
	if slices.Contains(systemPaths, dir) {
		return false
	}
	return within(dir, t.job.home) || within(dir, t.job.root) || slices.Contains(sharedFolders, dir) || holdsTheSystem(dir)
}

// holdsTheSystem reports whether dir shows the machine's processes, devices or services.
func holdsTheSystem(dir string) bool {
	return dir == "/" || within("/run", dir) || within("/proc", dir) || within("/dev", dir)
}

// resolve returns path with no link in it, and notes the links on the way. It returns ""
// for what does not exist, and for what leads into the workspace, where an agent makes the links.
func (t *toolchain) resolve(path string) string {
	if !filepath.IsAbs(path) {
		return ""
	}
	const maxLinks = 40
	resolved, rest := "/", strings.Split(path, "/")
	for followed := 0; len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next) //nolint:gosec // the user's own environment
		if err != nil || within(t.job.root, next) {
			return ""
		}
		if info.Mode().Type() != os.ModeSymlink {
			resolved = next
			continue
		}
		target, err := os.Readlink(next)
		if followed++; err != nil || followed > maxLinks {
			return ""
		}
		t.links[next] = target
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return resolved
}

var literal = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// glob returns what exists in dir of some patterns, which spaces separate.
func glob(dir, patterns string) (found []string) {
	for pattern := range strings.FieldsSeq(patterns) {
		matches, _ := filepath.Glob(filepath.Join(literal.Replace(dir), pattern))
		found = append(found, matches...)
	}
	return found
}
