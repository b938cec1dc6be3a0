package workspace

import (
	"bytes"
	"errors"
	"sort"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/rein-harness/rein/internal/event"
)

const (
	// maxFileBytes is the largest file that the file tools read.
	maxFileBytes = 64 << 20
	// resultRoom is for the bulk of a result, encoded. With a path and a hint it stays under 60 KB.
	resultRoom = 50_000
)

// encodingOf knows UTF-16 by its byte-order mark, which stays in the text. Anything else is left as it is.
func encodingOf(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return encoding.Nop
}

// decode returns a file's text, or false for a binary. The text encodes back to the very same bytes.
func decode(data []byte) (string, bool) {
	if enc := encodingOf(data); enc != encoding.Nop {
		text, _ := enc.NewDecoder().Bytes(data) // what it mends does not survive the way back
		if back, _ := enc.NewEncoder().Bytes(text); !bytes.Equal(back, data) {
			return "", false
		}
		data = text
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", false
	}
	return string(data), true
}

// fetch reads a file that a tool was asked for. One that does not exist is no error.
func (d disk) fetch(name string) ([]byte, version, error) {
	data, v, err := d.from(name).read(maxFileBytes)
	switch {
	case errors.Is(err, errTooLarge):
		err = failed("%s is larger than %d MiB, which only a command can handle.", name, maxFileBytes>>20)
	case err != nil:
		err = unreadable(name, err)
	case v.Kind == special:
		err = failed("%s is not a regular file.", name)
	}
	return data, v, err
}

func encodedSize(text string) int { return len(event.Text(text)) - len(`""`) }

// head returns as much of the start of a text as fits in room once encoded.
func head(text string, room int) string {
	n := sort.Search(min(len(text), room), func(i int) bool { return encodedSize(text[:runeStart(text, i+1)]) > room })
	return text[:runeStart(text, n)]
}

// runeStart moves an offset back out of the middle of a character.
func runeStart(text string, at int) int {
	for back := 0; back < utf8.UTFMax && back <= at && at < len(text); back++ {
		if utf8.RuneStart(text[at-back]) {
			return at - back
		}
	}
	return at
}

// ends returns the start and the end of a text that does not fit in room once encoded.
func ends(text string, room int) string {
	const gap = "\n[… cut …]\n"
	if len(text) <= room && encodedSize(text) <= room {
		return text
	}
	room -= encodedSize(gap)
	from := sort.Search(len(text), func(i int) bool {
		return len(text)-i <= room && encodedSize(text[runeStart(text, i):]) <= room-room/3
	})
	return head(text, room/3) + gap + text[runeStart(text, from):]
}

// lineOf returns the number of the line that an offset is in.
func lineOf(text string, at int) int { return strings.Count(text[:at], "\n") + 1 }
