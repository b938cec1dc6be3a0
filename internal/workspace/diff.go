package workspace

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/rein-harness/rein/internal/event"
)

const (
	maxFileDiff   = 8 << 10
	maxActionDiff = 64 << 10
	// maxDiffedBytes is the largest file that is compared.
	maxDiffedBytes = 4 << 20
)

// report describes the counted steps, before they are taken.
func (c *checkpoint) report(steps []step, conceal *strings.Replacer) (changes []event.Change) {
	room := maxActionDiff
	for _, s := range steps {
		if !s.Counted || s.onlyFolder() {
			continue
		}
		change := event.Change{Path: string(s.Path), Kind: c.standingAfter(s)}
		if room >= maxFileDiff/8 {
			diff, _ := hunks(c.from(change.Path), s.content)
			change.Diff = wholeLines(conceal.Replace(diff), min(room, maxFileDiff))
			room -= len(change.Diff)
		}
		changes = append(changes, change)
	}
	return changes
}

// hunks compares two contents, either of which may be nil. It returns false if one is binary, too large or unreadable.
func hunks(before, after source) (string, bool) {
	var texts [2]string
	for i, from := range []source{before, after} {
		if from == nil {
			continue
		}
		data, _, err := from.read(maxDiffedBytes)
		text, isText := decode(data)
		if err != nil || !isText {
			return "", false
		}
		texts[i] = strings.ToValidUTF8(text, "\ufffd")
	}
	diff, err := udiff.ToUnified("", "", texts[0], udiff.Lines(texts[0], texts[1]), udiff.DefaultContextLines)
	if at := strings.Index(diff, "@@"); at >= 0 {
		diff = diff[at:]
	}
	return diff, err == nil
}

// wholeLines cuts a diff to room, at the end of a line where there is one.
func wholeLines(diff string, room int) string {
	const mark = "[… cut …]\n"
	if len(diff) <= room && encodedSize(diff) <= room {
		return diff
	}
	kept := head(diff, room-encodedSize("\n"+mark))
	if at := strings.LastIndexByte(kept, '\n'); at > len(kept)/2 {
		kept = kept[:at]
	}
	return kept + "\n" + mark
}
