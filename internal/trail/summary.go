package trail

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rein-harness/rein/internal/event"
)

// summary is what rein.events copies out of a payload.
type summary struct {
	tool, origin, decision, rule, status, verdict, stored string
	// The place of the args or the result in the payload.
	valueStart, valueLength int
}

// summarizer holds a decoder, so that a row allocates nothing.
type summarizer struct {
	raw     bytes.Buffer
	decoder jsontext.Decoder
}

func (z *summarizer) summarize(e *event.Event) (s summary) {
	var value event.JSON
	member := `"args"`
	switch d := e.Data.(type) {
	case *event.Proposed:
		s.tool, s.origin, value = d.Tool, string(d.Origin), d.Args
	case *event.Decided:
		s.decision, s.rule, value = string(d.Decision), d.Rule, d.Args
	case *event.Approval:
		s.decision, value = d.Decision, d.Args
	case *event.Executed:
		s.status, value, member = string(d.Status), d.Result, `"result"`
		if d.Stored != nil {
			s.stored = d.Stored.SHA256
		}
	case *event.Reported:
		s.status, value, member = string(d.Status), d.Result, `"result"`
	case *event.Verified:
		s.status, s.verdict = string(d.Status), string(d.Verdict)
	case *event.Stop:
		s.status = string(d.Status)
	case *event.Finished:
		s.status = string(d.Status)
	}
	if len(value) > 0 {
		s.valueStart, s.valueLength = z.locate(e.Raw, member)
	}
	return s
}

// locate finds the value of a top-level member, whose name is given in quotes.
func (z *summarizer) locate(object event.JSON, member string) (start, length int) {
	// The decoder reads a bytes.Buffer in place.
	z.raw = *bytes.NewBuffer(object)
	z.decoder.Reset(&z.raw, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if _, err := z.decoder.ReadToken(); err != nil {
		return 0, 0
	}
	for z.decoder.PeekKind() == '"' {
		name, _ := z.decoder.ReadValue() // an error repeats on the next read
		found := string(name) == member
		value, err := z.decoder.ReadValue()
		if err != nil {
			break
		}
		if found {
			return int(z.decoder.InputOffset()) - len(value), len(value)
		}
	}
	return 0, 0
}
