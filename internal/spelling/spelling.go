// Package spelling finds the name that someone probably meant.
package spelling

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known name that is most like word, and whether it is close enough for word
// to be a slip. Letter case, hyphens and underscores count for nothing.
func Nearest(word string, known []string) (nearest string, slip bool) {
	word = fold(word)
	least := 0
	for i, name := range known {
		if distance := levenshtein.ComputeDistance(word, fold(name)); i == 0 || distance < least {
			nearest, least = name, distance
		}
	}
	return nearest, len(known) > 0 && (least <= 1 || least == 2 && len(word) >= 4)
}

// maxListed is the most names that a hint spells out.
const maxListed = 8

// Hint returns words to append to a message about the unknown name word.
func Hint(word string, known []string) string {
	nearest, slip := Nearest(word, known)
	switch {
	case len(known) == 0:
		return " (there are none)"
	case slip:
		return fmt.Sprintf(" (did you mean %q?)", nearest)
	case len(known) <= maxListed:
		return " (known: " + strings.Join(known, ", ") + ")"
	default:
		return fmt.Sprintf(" (the nearest is %q)", nearest)
	}
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func fold(name string) string {
	const longest = 100 // comparing costs the product of the lengths
	return strings.ToLower(separators.Replace(name[:min(len(name), longest)]))
}
