package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
)

const (
	maxMatches = 200
	// maxMatchBytes is how much of a long line is shown.
	maxMatchBytes = 400
)

type match struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

// found is the result of search.
type found struct {
	Matches []match `json:"matches"`
	Note    string  `json:"note,omitempty"`
}

func (a *action) search(ctx context.Context) (*Outcome, error) {
	pattern := a.args.Pattern
	if a.args.IgnoreCase {
		pattern = "(?i)" + pattern
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, failed("pattern is not a regular expression (%s). Put a backslash before a character that is meant as it is.", head(err.Error(), 500))
	}
	_, files, err := a.files(ctx)
	if err != nil {
		return nil, err
	}
	var result found
	var unsearched []string
	room := resultRoom
	// Batches keep the order of the files, and let a common word end the search early.
	for batch := range slices.Chunk(files, 256) {
		matches, errs := make([][]match, len(batch)), make([]error, len(batch))
		var group errgroup.Group
		workers := runtime.GOMAXPROCS(0)
		for w := range workers {
			group.Go(func() error {
				for i := w; i < len(batch); i += workers {
					matches[i], errs[i] = a.searchFile(ctx, re, batch[i])
				}
				return ctx.Err()
			})
		}
		late := group.Wait()
		for _, m := range slices.Concat(matches...) {
			if room -= encodedSize(m.Path) + encodedSize(m.Text) + 40; room < 0 || len(result.Matches) == maxMatches {
				result.Note = "There are more matches. Narrow the search with pattern, path or glob."
				return a.succeed(result)
			}
			result.Matches = append(result.Matches, m)
		}
		if late != nil {
			result.Note = "There was no time to search all the files. Narrow the search with path or glob."
			return a.succeed(result)
		}
		for i, err := range errs {
			if ignoreAbsent(err) != nil {
				unsearched = append(unsearched, fmt.Sprintf("%s (%s)", batch[i], cause(err)))
			}
		}
	}
	if len(unsearched) > 0 {
		result.Note = head("Not searched: "+some(unsearched)+".", 4000)
	}
	return a.succeed(result)
}

func (a *action) searchFile(ctx context.Context, re *regexp.Regexp, name string) (matches []match, err error) {
	text, err := a.searchable(name)
	if literal, _ := re.LiteralPrefix(); err != nil || !strings.Contains(text, literal) {
		return nil, err
	}
	number := 0
	for line := range strings.Lines(strings.TrimPrefix(text, byteOrderMark)) {
		if number++; len(matches) > maxMatches || number%1024 == 1 && ctx.Err() != nil {
			break
		}
		if line = strings.TrimRight(line, "\r\n"); re.MatchString(line) {
			matches = append(matches, match{name, number, around(line, re.FindStringIndex(line)[0])})
		}
	}
	if len(matches) > 0 && a.aliasesDenied(name) {
		return nil, nil
	}
	return matches, nil
}

// searchable returns a file's text, or nothing for a binary or a link. It costs less than fetch, which hashes.
func (a *action) searchable(name string) (string, error) {
	f, err := os.OpenFile(a.place.Root+"/"+name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0) //nolint:gosec // found by a walk that follows no link
	if errors.Is(err, syscall.ELOOP) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return "", err
	} else if info.Size() > maxFileBytes {
		return "", errTooLarge
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(f, data); err != nil {
		return "", err
	}
	text, _ := decode(data)
	return a.conceal.Replace(text), nil
}

// around returns the part of a long line that a match is in.
func around(line string, at int) string {
	if len(line) <= maxMatchBytes {
		return strings.Clone(line)
	}
	from := runeStart(line, max(0, at-maxMatchBytes/4))
	to := runeStart(line, min(len(line), from+maxMatchBytes))
	part := strings.Clone(line[from:to])
	if from > 0 {
		part = "…" + part
	}
	if to < len(line) {
		part += "…"
	}
	return part
}
