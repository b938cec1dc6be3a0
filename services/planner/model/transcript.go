package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/event"
)

// Fillers stand where a provider accepts no gap.
const (
	noText  = "(empty)"
	carryOn = "Continue."
)

const maxWireName = 64

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// transcript returns messages that the endpoint accepts, whichever models made them: the user speaks
// first and last unless results do, roles alternate, nothing is empty, and ids and names are legal.
// What it makes of a message never depends on a later turn, so the prefix stays cacheable.
func (e *endpoint) transcript(req *Request) []Message {
	given := req.Messages()
	out := make([]Message, 0, len(given)+1)
	used := map[string]bool{}
	usersTurn := func() bool {
		return len(out) == 0 || (out[len(out)-1].Turn != nil && len(out[len(out)-1].Calls) == 0)
	}
	for _, m := range given {
		if strings.TrimSpace(m.Text) == "" {
			m.Text = ""
			if len(m.Calls) == 0 {
				m.Text = noText
			}
		}
		switch {
		case m.Turn != nil:
			if usersTurn() {
				out = append(out, Message{Text: carryOn})
			}
			m.Calls = slices.Clone(m.Calls)
			for i := range m.Calls {
				e.legalize(&m.Calls[i], used)
			}
		case usersTurn():
		case out[len(out)-1].Turn == nil:
			out[len(out)-1].Text += "\n\n" + m.Text
			continue
		case e.dialect.noUserAfterTool:
			out = append(out, Message{Turn: &event.Turn{}, Text: noText})
		}
		out = append(out, m)
	}
	if usersTurn() {
		out = append(out, Message{Text: carryOn})
	}
	return out
}

func (e *endpoint) legalize(call *Answered, used map[string]bool) {
	for seed := call.Action; used[call.CallID] || !e.dialect.callID.MatchString(call.CallID); seed += "+" {
		// Nine letters and digits is the one form that every host accepts.
		sum := sha256.Sum256([]byte(seed))
		call.CallID = hex.EncodeToString(sum[:5])[:9]
	}
	used[call.CallID] = true
	call.Tool = cmp.Or(clip(notInName.ReplaceAllString(call.Tool, "_"), maxWireName), "unnamed")
	if call.Args.Kind() != '{' {
		call.Args = event.JSON("{}")
	}
	if len(call.Outcome) == 0 {
		call.Outcome = event.JSON("{}")
	}
}

// inputOf gives a tool with no schema the one that providers require.
func inputOf(t Tool) event.JSON {
	if len(t.Input) == 0 {
		return event.JSON(`{"type":"object","properties":{}}`)
	}
	return t.Input
}
