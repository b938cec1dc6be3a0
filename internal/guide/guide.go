// Package guide finds a workspace's guides and skills.
package guide

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/scope"
)

const (
	// Budget is how many bytes of guides are carried whole. The rest are only listed.
	Budget = 32 << 10
	// MaxFiles bounds the guides and skills of one workspace.
	MaxFiles = 2000
)

const skillFile = "SKILL.md"

// guideFiles are in the order in which those of one folder are told.
var guideFiles = []string{"AGENTS.md", "CLAUDE.md", ".cursorrules"}

// Load returns the guides below root, shallowest first, and the skills.
func Load(ctx context.Context, root string, rules *scope.Scope) (guides []manifest.Guide, skills []manifest.Skill, err error) {
	dir, err := os.OpenRoot(root)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = dir.Close() }()
	w := &workspace{root: dir, rules: rules}
	if err := w.walk(ctx, ".", nil); err != nil {
		return nil, nil, err
	}
	slices.SortFunc(w.found, func(a, b string) int {
		return cmp.Or(depth(a)-depth(b), strings.Compare(path.Dir(a), path.Dir(b)), rank(a)-rank(b), strings.Compare(a, b))
	})

	firsts, room := map[string]string{}, Budget
	for _, name := range w.found {
		text, links, err := w.read(name)
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("%s cannot be read (put it in deny_paths to do without it): %w", name, err)
		case text == "" && links == nil:
		case rank(name) < 0:
			// Copies and links are common, one for each tool that looks for skills.
			s := w.skill(name, text, links)
			if slices.ContainsFunc(skills, func(other manifest.Skill) bool { return other.Digest == s.Digest }) {
				s.Name, s.Description = "", ""
			}
			if s.Digest != "" || links != nil {
				skills = append(skills, s)
			}
		default:
			g := manifest.Guide{Path: name, Digest: digest(text), Links: links}
			if g.Same = firsts[g.Digest]; g.Same == "" && text != "" {
				if firsts[g.Digest] = name; len(text) <= room {
					g.Text, room = text, room-len(text)
				}
			}
			guides = append(guides, g)
		}
	}
	return guides, skills, nil
}

func depth(name string) int {
	if folder := (manifest.Guide{Path: name}).Folder(); folder != "." {
		return 1 + strings.Count(folder, "/")
	}
	return 0
}

// rank is a guide's place in guideFiles, and -1 for any other file.
func rank(name string) int {
	return slices.IndexFunc(guideFiles, func(known string) bool { return strings.EqualFold(known, path.Base(name)) })
}

// sought reports whether a file is a guide or a skill. Below the root, agents.md in small letters is a page about agents.
func sought(folder, base string) bool {
	if rank(base) >= 0 {
		return folder == "." || base[0] == '.' || base != strings.ToLower(base)
	}
	return strings.EqualFold(base, skillFile)
}

func digest(text string) string {
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
