package gitview

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// placeholder stands for the content of a withheld file. Without one, `git log -p` would stop at it.
const placeholder = "(withheld from commands)\n"

// maxPackFiles is how many files the packs may grow to before they are made anew as one.
const maxPackFiles = 60

// sort says which objects a view holds, and which of the others its trees name.
func (m *maker) sort(h *history, index []entry) (held, named map[string]bool) {
	held, named = map[string]bool{}, map[string]bool{}
	for commit := range h.commits {
		held[commit], held[commit+"^{tree}"] = true, true
	}
	for _, tag := range h.tags {
		held[tag] = true
	}
	secret := map[string]bool{}
	for _, e := range slices.Concat(h.files, h.earlier, m.unstaged) {
		switch e.mode {
		case absentMode, submoduleMode:
		case folderMode:
			held[e.id] = true
		default:
			named[e.id] = true
			switch m.sight(e.path) {
			case visible:
				held[e.id] = true
			case denied:
				secret[e.id] = true
			case outside:
			}
		}
	}
	// What a denied file holds is denied under a former name too, unless a visible file holds the same now.
	maps.DeleteFunc(held, func(id string, _ bool) bool { return secret[id] })
	for _, e := range index {
		if e.mode != submoduleMode {
			held[e.id], named[e.id] = true, true
		}
	}
	return held, named
}

// writeObjects packs the view's objects, and returns the refs that put the placeholder in the place of the rest.
func (m *maker) writeObjects(h *history, index []entry, previous string) (map[string]string, error) {
	held, named := m.sort(h, index)
	packed, err := m.reuse(previous, held, named)
	if err != nil {
		return nil, err
	}
	var wanted []string
	for id := range held {
		if !packed[id] {
			wanted = append(wanted, id)
		}
	}
	// This turns commits into their trees, and finds what a partial clone lacks.
	out, err := m.view.run(joined(wanted, "\n"), "cat-file", "--batch-check=%(objectname)", "--buffer")
	if err != nil {
		return nil, err
	}
	var fresh []string
	for _, id := range records(out, "\n") {
		if !packed[id] && !strings.Contains(id, " ") {
			packed[id], fresh = true, append(fresh, id)
		}
	}
	if len(fresh) > 0 {
		_, err := m.view.run(joined(fresh, "\n"), "pack-objects", "-q", "--window=0", "--compression=1", "--delta-base-offset", m.dir+"/objects/pack/pack")
		if err != nil {
			return nil, err
		}
	}
	if err := m.write("../"+objectsFile, joined(slices.Collect(maps.Keys(packed)), "\n")); err != nil {
		return nil, err
	}
	return m.replace(named, packed)
}

// reuse links the previous view's packs into this one, and returns their objects. It takes
// none if the rule now denies a path that it did not, or if they hold something now withheld.
func (m *maker) reuse(previous string, held, named map[string]bool) (map[string]bool, error) {
	packs := filepath.Join(previous, gitFolder, "objects", "pack")
	files, _ := os.ReadDir(packs)
	ids := records(content(filepath.Join(previous, objectsFile)), "\n")
	packed := map[string]bool{}
	if content(filepath.Join(previous, stampFile)) == "" || len(files) > maxPackFiles || !m.adopt(previous) ||
		slices.ContainsFunc(ids, func(id string) bool { return named[id] && !held[id] }) {
		return packed, nil
	}
	for _, id := range ids {
		packed[id] = true
	}
	return packed, linkTree(packs, filepath.Join(m.dir, "objects", "pack"))
}

// adopt asks the rule about the paths that the previous view showed, and reports whether all are visible still.
// Their content stays in the packs after their commits have gone, so their verdicts are kept too.
func (m *maker) adopt(previous string) bool {
	return !slices.ContainsFunc(records(content(filepath.Join(previous, verdictsFile)), "\x00"), func(verdict string) bool {
		return verdict[0] == '+' && m.sight(m.prefix+verdict[1:]) == denied
	})
}

func (m *maker) replace(named, packed map[string]bool) (map[string]string, error) {
	// Without the user's objects, or git would not write what it finds there.
	alone := m.view
	alone.env = append(slices.Clone(alone.env), "GIT_ALTERNATE_OBJECT_DIRECTORIES=")
	stand, err := alone.run(placeholder, "hash-object", "-w", "--no-filters", "--stdin")
	stand = strings.TrimSpace(stand)
	refs := map[string]string{}
	for id := range named {
		if !packed[id] && id != stand {
			refs["refs/replace/"+id] = stand
		}
	}
	return refs, err
}
