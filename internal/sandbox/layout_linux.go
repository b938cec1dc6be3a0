package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// mountKind is how something appears in the sandbox. At one path, the later kind goes on top.
type mountKind int

const (
	private   mountKind = iota // a writable folder in memory
	link                       // a link to From
	written                    // a file that holds From
	shown                      // From, read-only
	inert                      // the same through an overlay, so that no socket or pipe in it leads anywhere
	copied                     // From, with writes that are dropped
	kept                       // From, with writes that last
	covered                    // an empty file or folder, if anything shows there
	workspace                  // From without its hidden paths, with writes that are staged
	view                       // From, read-only: the command's .git
)

// mount is one thing in the sandbox's file system.
type mount struct {
	Kind     mountKind
	At, From string
}

// Where a command finds what has no path of its own outside.
const (
	goCachePath = "/var/sandbox/go-build"
	spareHome   = "/var/sandbox/home"
	spareGit    = "/var/sandbox/git"
	hostName    = "sandbox"
)

// privateHome is where the user's home would be, since tools look for each other there.
func (j *job) privateHome() string {
	if j.home == "" || j.home == "/" || within(j.root, j.home) || j.tools.shows(j.home) || j.asked(j.home) {
		return spareHome
	}
	return j.home
}

// asked reports whether Spec.Read shows path.
func (j *job) asked(path string) bool {
	return slices.ContainsFunc(j.tools.asked, func(dir string) bool { return within(dir, path) })
}

// gitMounts put the view at dir where git looks for it.
func (j *job) gitMounts(dir string) ([]mount, error) {
	at := filepath.Join(j.repository.Top, ".git")
	if info, err := os.Stat(at); err != nil || info.IsDir() || j.repository.Top == j.root || !j.asked(at) {
		return []mount{{view, at, dir}}, nil //nolint:nilerr // the mount makes its own place
	}
	// A linked worktree's .git is a file, and where that shows, only a file can go over it.
	pointer := dir + ".pointer"
	return []mount{{view, spareGit, dir}, {view, at, pointer}}, file(pointer, "gitdir: "+spareGit+"\n")
}

// layout returns the sandbox's file system, in the order in which to mount it.
func (j *job) layout(git []mount) []mount {
	cache := mount{copied, goCachePath, j.goCache()}
	if j.warming {
		cache.Kind = kept
	}
	mounts := []mount{
		{private, "/tmp", ""}, {private, "/var/tmp", ""}, {private, "/dev/shm", ""}, {private, j.privateHome(), ""},
		{written, "/etc/hosts", "127.0.0.1 localhost " + hostName + "\n::1 localhost\n"},
		{written, "/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n"},
		{written, filepath.Join(j.privateHome(), ".gitconfig"), gitSettings},
		// Go would otherwise start a second process, to report on the first.
		{written, filepath.Join(j.privateHome(), ".config/go/telemetry/mode"), "off"},
		{workspace, j.root, j.root}, cache,
	}
	mounts = append(mounts, git...)
	for kind, paths := range map[mountKind][]string{
		shown: j.tools.read, inert: j.tools.asked, copied: j.tools.stores, covered: slices.Concat(j.secret, j.tools.masked),
	} {
		for _, path := range paths {
			if !within(j.root, path) {
				mounts = append(mounts, mount{kind, path, path})
			}
		}
	}
	for path, target := range j.tools.links {
		mounts = append(mounts, mount{link, path, target})
	}
	for i, m := range mounts {
		if info, err := os.Stat(m.From); m.Kind == inert && err == nil && info.Mode().IsRegular() {
			mounts[i].Kind = shown
		}
	}
	slices.SortFunc(mounts, func(a, b mount) int { return cmp.Or(strings.Compare(a.At, b.At), cmp.Compare(a.Kind, b.Kind)) })
	return prune(slices.Compact(mounts))
}

// prune drops covers over what does not show anyway, and what would be written into something that is shown.
func prune(sorted []mount) (mounts []mount) {
	for _, m := range sorted {
		outside := false
		for _, above := range mounts {
			if within(above.At, m.At) {
				outside = above.Kind >= shown && above.Kind != covered
			}
		}
		if m.Kind == covered && !outside || (m.Kind == link || m.Kind == written) && outside {
			continue
		}
		mounts = append(mounts, m)
	}
	return mounts
}
