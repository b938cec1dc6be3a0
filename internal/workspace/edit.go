package workspace

import (
	"fmt"
	"sort"
	"strconv"
	"strings"

	"github.com/rein-harness/rein/internal/event"
)

// edit replaces old in a text, and returns how often. An LF in old matches a CRLF, and one in the
// replacement becomes what the lines there end in. No byte outside the change is touched.
func edit(text, old, replacement string, all bool) (string, int, error) {
	if old == "" {
		return "", 0, failed("old_text is empty.")
	}
	// Whoever spells out carriage returns, and has them right, means the line ends as they are given.
	literal := strings.Contains(old, "\r") && strings.Contains(text, old)
	view := lineView{text: text}
	if !literal {
		view, old, replacement = withoutCR(text), withoutCR(old).text, withoutCR(replacement).text
	}
	places := occurrences(view.text, old, all)
	switch {
	case len(places) == 0:
		return "", 0, failed("old_text does not occur in the file. %s", nearMiss(view.text, old, replacement))
	case len(places) > 1 && !all:
		var lines []string
		for _, at := range places {
			lines = append(lines, strconv.Itoa(lineOf(view.text, at)))
		}
		return "", 0, failed("old_text occurs more than once, as at lines %s. Give more of the text around it, or set replace_all.", some(lines))
	case len(text)+len(places)*(len(replacement)-len(old)) > maxFileBytes:
		return "", 0, failed("The file would be larger than %d MiB.", maxFileBytes>>20)
	}
	prefix, suffix := commonEnds(old, replacement)
	withLF := replacement[prefix : len(replacement)-suffix]
	withCRLF := strings.ReplaceAll(withLF, "\n", "\r\n")
	var edited strings.Builder
	copied, lineEnd := 0, -1
	for _, at := range places {
		edited.WriteString(text[copied:view.offset(at+prefix)])
		if lineEnd < at+prefix {
			rest, _, _ := strings.Cut(view.text[at+prefix:], "\n")
			lineEnd = at + prefix + len(rest)
		}
		if view.endsInCRLF(lineEnd) {
			edited.WriteString(withCRLF)
		} else {
			edited.WriteString(withLF)
		}
		copied = view.offset(at + len(old) - suffix)
	}
	return edited.String() + text[copied:], len(places), nil
}

// lineView is a text with LF for each CRLF.
type lineView struct {
	text string
	// crlf holds the offsets of the LFs that stand for a CRLF.
	crlf []int
}

func withoutCR(text string) lineView {
	v := lineView{text: strings.ReplaceAll(text, "\r\n", "\n")}
	at := 0
	for line := range strings.Lines(text) {
		if at += len(line); strings.HasSuffix(line, "\r\n") {
			at--
			v.crlf = append(v.crlf, at-1)
		}
	}
	return v
}

// offset returns where an offset of the view is in the text itself.
func (v lineView) offset(at int) int { return at + sort.SearchInts(v.crlf, at) }

// endsInCRLF reports it for the line that ends at an offset. A last line with no end is like the one before.
func (v lineView) endsInCRLF(at int) bool {
	if at == len(v.text) && len(v.crlf) > 0 {
		return !strings.Contains(v.text[v.crlf[len(v.crlf)-1]+1:], "\n")
	}
	return v.offset(at+1) > v.offset(at)+1
}

// occurrences returns all that can be replaced together, or else enough to show that there is more than one.
func occurrences(text, old string, all bool) (places []int) {
	const enough = 10
	for from := 0; all || len(places) < enough; {
		at := strings.Index(text[from:], old)
		if at < 0 {
			break
		}
		places = append(places, from+at)
		if from += at + 1; all {
			from += len(old) - 1
		}
	}
	return places
}

// commonEnds returns the lengths of what two texts share at their starts and, in the rest, at their ends.
func commonEnds(a, b string) (prefix, suffix int) {
	shorter := min(len(a), len(b))
	for prefix < shorter && a[prefix] == b[prefix] {
		prefix++
	}
	for prefix+suffix < shorter && a[len(a)-1-suffix] == b[len(b)-1-suffix] {
		suffix++
	}
	return prefix, suffix
}

// nearMiss says what the model probably meant.
func nearMiss(text, old, replacement string) string {
	old = strings.TrimSpace(old)
	loose, wanted := squeeze(text), squeeze(old)
	quote := func(at int) (int, event.JSON) {
		first, count := lineOf(loose, at), strings.Count(old, "\n")+1
		lines := strings.SplitAfterN(text, "\n", first+count)
		return first, event.Text(event.Cut(strings.Join(lines[first-1:min(len(lines), first-1+count)], ""), 2000))
	}
	if at := strings.Index(loose, wanted); at >= 0 && wanted != "" {
		line, there := quote(at)
		return fmt.Sprintf("It differs only in spaces or tabs from line %d on, which reads: %s", line, there)
	}
	if at := strings.Index(text, replacement); at >= 0 && len(strings.TrimSpace(replacement)) >= 8 {
		return fmt.Sprintf("new_text does, at line %d, so the edit may have been made already.", lineOf(text, at))
	}
	if opening, _, _ := strings.Cut(wanted, "\n"); opening != "" && strings.Count(loose, opening) == 1 {
		line, there := quote(strings.Index(loose, opening))
		return fmt.Sprintf("Its first line does, at line %d, where the file reads: %s", line, there)
	}
	return "Read the file again, and copy the text exactly."
}

var squeeze = strings.NewReplacer(" ", "", "\t", "", "\u00a0", "").Replace
