package sandbox

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"
)

// A failure is usually explained at the end, so the tail is the larger. With the note between them they fit 16 KiB.
const (
	headSize = 4 << 10
	tailSize = 12<<10 - 64
)

// excerpt keeps the head and the tail of what is written to it, and calls full once past its limit.
type excerpt struct {
	head, tail   []byte
	total, limit int
	full         func()
}

func (e *excerpt) Write(p []byte) (int, error) {
	if e.total += len(p); e.total > e.limit {
		e.full()
	}
	n := min(len(p), headSize-len(e.head))
	e.head = append(e.head, p[:n]...)
	e.tail = append(e.tail, p[n:]...)
	if extra := len(e.tail) - tailSize; extra > tailSize {
		e.tail = append(e.tail[:0], e.tail[extra:]...)
	}
	return len(p), nil
}

func (e *excerpt) String() string {
	if e.total <= headSize+tailSize {
		return text(string(e.head) + string(e.tail))
	}
	head, tail := e.head, e.tail[len(e.tail)-tailSize:]
	// Half of a secret could not be recognised and concealed. So a cut falls between lines, or else between words.
	head = head[:lastBreak(head)]
	tail = tail[firstBreak(tail):]
	// Neither cut may split a character.
	for range utf8.UTFMax - 1 {
		if r, size := utf8.DecodeLastRune(head); r == utf8.RuneError && size == 1 {
			head = head[:len(head)-1]
		}
		if !utf8.RuneStart(tail[0]) {
			tail = tail[1:]
		}
	}
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", text(string(head)), e.total-len(head)-len(tail), text(string(tail)))
}

// text makes s valid UTF-8, and no longer than it was.
func text(s string) string { return strings.ToValidUTF8(s, "?") }

// whole keeps what is written to it up to its limit, and calls full once past it.
type whole struct {
	data  []byte
	limit int
	full  func()
}

func (w *whole) Write(p []byte) (int, error) {
	room := w.limit - len(w.data)
	if len(p) > room {
		w.full()
	}
	w.data = append(w.data, p[:min(len(p), room)]...)
	return len(p), nil
}

// slack is how far a cut may move, and breaks are where to, the best first.
const slack = 1 << 10

var breaks = []string{"\n", " \t\r", `",;`}

func lastBreak(head []byte) int {
	for _, characters := range breaks {
		if at := bytes.LastIndexAny(head, characters); at >= len(head)-slack {
			return at
		}
	}
	return len(head)
}

func firstBreak(tail []byte) int {
	for _, characters := range breaks {
		if at := bytes.IndexAny(tail[:slack], characters); at >= 0 {
			return at + 1
		}
	}
	return 0
}
