package gitview

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// depth is how many commits before HEAD a view holds.
const depth = 200

// trunks are shown however far from HEAD they are, for a command such as `git diff main`.
var trunks = []string{"refs/heads/main", "refs/heads/master", "refs/remotes/origin/main", "refs/remotes/origin/master"}

// entry is a file, a folder or a submodule, in a tree or in the index.
type entry struct{ mode, id, path string }

const (
	folderMode    = "040000"
	submoduleMode = "160000"
	absentMode    = "000000"
)

// history is the part of the past that a view holds.
type history struct {
	// head is a commit, or empty before the first. branch is a ref, or empty if HEAD is detached.
	head, branch string
	// commits says of each whether its parents are held too.
	commits map[string]bool
	// refs leads from names to objects, and tags are the objects of annotated tags.
	refs map[string]string
	tags []string
	// files are HEAD's entries. With earlier they are all that is in any of the commits.
	files, earlier []entry
}

type ref struct{ name, id, commit string }

func (m *maker) readHistory() (*history, error) {
	branch, errBranch := m.user.ask("symbolic-ref", "-q", "HEAD")
	head, errHead := m.user.ask("rev-parse", "-q", "--verify", "HEAD^{commit}")
	h := &history{head: head, branch: branch, commits: map[string]bool{}, refs: map[string]string{}}
	if err := errors.Join(errBranch, errHead); err != nil || head == "" {
		return h, err
	}
	refs, err := m.readRefs()
	if err != nil {
		return nil, err
	}
	out, err := m.view.run("", "ls-tree", "-r", "-t", "-z", head)
	if err != nil {
		return nil, err
	}
	for _, record := range records(out, "\x00") {
		about, path, _ := strings.Cut(record, "\t")
		h.files = append(h.files, entry{about[:len(folderMode)], about[strings.LastIndexByte(about, ' ')+1:], path})
	}
	if err := m.readEarlier(h, refs); err != nil {
		// A partial clone may have no tree but HEAD's.
		h.commits, h.earlier = map[string]bool{head: false}, nil
	}
	for _, ref := range refs {
		if _, held := h.commits[ref.commit]; held {
			h.refs[ref.name] = ref.id
			if ref.id != ref.commit {
				h.tags = append(h.tags, ref.id)
			}
		}
	}
	if branch != "" {
		h.refs[branch] = head
	}
	return h, nil
}

func (m *maker) readRefs() ([]ref, error) {
	out, err := m.user.run("", "for-each-ref", "--format=%(refname) %(objectname) %(*objectname)", "refs/heads", "refs/tags", "refs/remotes")
	var refs []ref
	for _, line := range records(out, "\n") {
		if fields := strings.Split(line, " "); len(fields) == 3 {
			refs = append(refs, ref{fields[0], fields[1], cmp.Or(fields[2], fields[1])})
		}
	}
	return refs, err
}

// readEarlier picks the commits, and compares each with one neighbour that is nearer to HEAD.
// That finds every entry of every commit, in time that grows with the changes and not with the trees.
func (m *maker) readEarlier(h *history, refs []ref) error {
	if err := m.write("shallow", content(filepath.Join(m.Common, "shallow"))); err != nil {
		return err
	}
	out, err := m.view.run("", "rev-list", "--parents", "--max-count="+strconv.Itoa(depth), h.head)
	if err != nil {
		return err
	}
	var pairs []string
	hold := func(near, commit string) {
		if _, held := h.commits[commit]; !held {
			h.commits[commit], pairs = false, append(pairs, near+" "+commit)
		}
	}
	for _, line := range records(out, "\n") {
		commit, parents, _ := strings.Cut(line, " ")
		h.commits[commit] = true
		for parent := range strings.FieldsSeq(parents) {
			hold(commit, parent)
		}
	}
	for _, ref := range refs {
		if slices.Contains(trunks, ref.name) {
			hold(h.head, ref.commit)
		}
	}
	out, err = m.view.run(joined(pairs, "\n"), "diff-tree", "--stdin", "--no-commit-id", "--raw", "--no-abbrev", "--no-renames", "-r", "-t", "-z")
	for change := range slices.Chunk(records(out, "\x00"), 2) {
		if about := strings.Fields(strings.TrimPrefix(change[0], ":")); len(about) == 5 && len(change) == 2 {
			h.earlier = append(h.earlier, entry{about[0], about[2], change[1]}, entry{about[1], about[3], change[1]})
		}
	}
	return err
}

func (m *maker) writeRefs(h *history, replacements map[string]string) error {
	maps.Copy(h.refs, replacements)
	var packed strings.Builder
	packed.WriteString("# pack-refs with: sorted \n")
	for _, name := range slices.Sorted(maps.Keys(h.refs)) {
		packed.WriteString(h.refs[name] + " " + name + "\n")
	}
	head := h.head
	if h.branch != "" {
		head = "ref: " + h.branch
	}
	// A whole history must not look shallow: some tools then refuse to tell a version.
	theirs := strings.Fields(content(filepath.Join(m.Common, "shallow")))
	var cut []string
	for commit, whole := range h.commits {
		if !whole || slices.Contains(theirs, commit) {
			cut = append(cut, commit)
		}
	}
	err := os.RemoveAll(filepath.Join(m.dir, "shallow"))
	if len(cut) > 0 {
		err = m.write("shallow", joined(cut, "\n"))
	}
	return errors.Join(err, m.write("packed-refs", packed.String()), m.write("HEAD", head+"\n"))
}
