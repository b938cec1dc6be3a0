package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
)

// StreamHeader asks for a live stream of the events after the one named, or of all.
func StreamHeader(after string) http.Header {
	return http.Header{"Accept": {"text/event-stream"}, "Last-Event-Id": {after}}
}

// ReadStream passes the data of each server-sent event to each, until each returns false or the
// stream ends. An event that the end cuts short is dropped.
func ReadStream(body io.Reader, each func(data []byte) bool) error {
	var data [][]byte
	for lines := bufio.NewReader(body); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		line = bytes.TrimRight(line, "\r\n")
		if part, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			data = append(data, bytes.TrimPrefix(part, []byte(" ")))
		} else if len(line) == 0 && data != nil {
			if !each(bytes.Join(data, []byte("\n"))) {
				return nil
			}
			data = nil
		}
	}
}
