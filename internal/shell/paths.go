package shell

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// unknownFolder is where a computed cd leads.
	unknownFolder = ""
	maxFolders    = 16
	maxPathBytes  = 4096
)

// place is a word that may be a path, and the folders that it may start from.
type place struct {
	word
	folders []string
}

func (r *reader) places(folders []string, words ...word) (all []place) {
	for _, w := range words {
		for _, folder := range folders {
			r.spend(len(folder) + len(w.value))
		}
		all = append(all, place{w, folders})
	}
	return all
}

var devices = regexp.MustCompile(`^(/dev/(null|stdout|stderr|tty|fd/[0-9]+)$|>\()`)

// targets is places for what is written. Writing to a device or a process changes no file.
func (r *reader) targets(folders []string, words ...word) []place {
	return r.places(folders, slices.DeleteFunc(words, func(w word) bool { return devices.MatchString(w.value) })...)
}

// known reports whether the line says where the path is.
func (p place) known() bool {
	return !p.computed && !p.glob && (rooted(p.value) || !slices.Contains(p.folders, unknownFolder))
}

func rooted(name string) bool { return path.IsAbs(name) || strings.HasPrefix(name, "~") }

// from returns a path as seen from the line's first folder. One that starts with ~ keeps it.
func from(folder, name string) string {
	if !rooted(name) {
		name = cmp.Or(folder, ".") + "/" + name
	}
	if strings.HasPrefix(name, "~") {
		return name
	}
	return path.Clean(name)
}

var descriptor = regexp.MustCompile(`^([0-9]+-?|-)$`)

// redirect adds a redirection's file to the segment at an index, and reads the commands in it.
func (r *reader) redirect(redirect *syntax.Redirect, at int, folders []string) {
	s, words := &r.found[at], r.words([]*syntax.Word{redirect.Word})
	switch op := redirect.Op; {
	case op == syntax.Hdoc || op == syntax.DashHdoc || op == syntax.WordHdoc || op == syntax.DplIn:
	case op == syntax.DplOut && descriptor.MatchString(join(words).value):
	case op == syntax.RdrIn:
		s.named = append(s.named, r.places(folders, words...)...)
	default:
		s.written = append(s.written, r.targets(folders, words...)...)
	}
	r.walk(redirect)
}

// changeFolder returns where a command leads from some folders, or nil if it is not one that moves.
func changeFolder(folders []string, words []word) (to []string) {
	if len(words) == 0 || !options("cd pushd popd").has(words[0].value) {
		return nil
	}
	_, args := options("").split(words[1:])
	for _, folder := range folders {
		if len(args) != 1 || args[0].value == "-" || len(folder) > maxPathBytes || !(place{args[0], []string{folder}}).known() {
			to = append(to, unknownFolder)
		} else {
			to = append(to, from(folder, args[0].value))
		}
	}
	return union(to, nil)
}

func union(a, b []string) []string {
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
	if len(all) > maxFolders {
		return []string{unknownFolder}
	}
	return all
}

// Paths returns the literal words of a line that may be paths, and the files that its redirections
// and tee write. Each is absolute, or starts with ~, or is from the folder that the line starts in:
// a cd is followed, and where it may have failed a path comes for both folders. A file whose name
// is computed is not among them, and is Grave.
func Paths(segments []Segment) (read, written []string) {
	for _, s := range flatten(segments) {
		for _, p := range s.named {
			for _, name := range p.readings() {
				for _, folder := range p.folders {
					read = append(read, from(folder, name))
				}
			}
		}
		for _, p := range s.written {
			for _, folder := range p.folders {
				if p.known() {
					written = append(written, from(folder, p.value))
				}
			}
		}
	}
	slices.Sort(read)
	slices.Sort(written)
	return slices.Compact(read), slices.Compact(written)
}

// readings returns the paths that a word may name, as in --env-file=.env, -d@.env and HEAD:.env.
func (p place) readings() (names []string) {
	if p.computed || len(p.value) > maxPathBytes || strings.ContainsFunc(p.value, unicode.IsControl) || strings.Contains(p.value, "://") {
		return nil
	}
	if !p.option() {
		names = append(names, p.value)
	}
	if i := strings.LastIndexAny(p.value, "=@:"); i >= 0 {
		names = append(names, p.value[i+1:])
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func flatten(segments []Segment) (all []Segment) {
	for _, s := range segments {
		all = append(append(all, s), flatten(s.within)...)
	}
	return all
}
