package model

import (
	"strings"

	"github.com/rein-harness/rein/internal/event"
)

// Limits of one turn.
const (
	maxCalls        = 128
	maxNameBytes    = 128
	maxCallIDBytes  = 256
	maxContentBytes = 4 << 20
)

const finishLength = "length"

// draft is a turn as the server sent it, in terms that both protocols share.
type draft struct {
	model  string
	text   []byte
	calls  []*draftCall
	echo   echo
	tokens tokens
	// finish is the server's word for why the turn ended.
	finish string
	// begun is set once a message has arrived, even an empty one.
	begun bool
	// size counts the bytes that the model generated, its reasoning included.
	size int
}

type draftCall struct {
	id, name string
	args     arguments
	// index is the server's number for a streamed call.
	index int
	// signature is what the server attached to the call and wants back.
	signature event.JSON
	// repeat marks a call that may be only its predecessor's heading, sent once more.
	repeat bool
}

func (d *draft) write(text string) {
	d.text = append(d.text, text...)
	d.size += len(text)
}

// refusal is the failure of a turn that arrived whole, but of which no part can be trusted.
func (d *draft) refusal() *Error {
	finish := strings.ToLower(d.finish)
	switch {
	case d.size > maxContentBytes:
		return tooLong()
	case len(d.calls) > maxCalls:
		return tooManyCalls()
	case finish == "content_filter", finish == "refusal", finish == "sensitive":
		return &Error{Class: BadGeneration, Reason: "the provider's content filter stopped the reply"}
	case badGeneration.MatchString(finish):
		return &Error{Class: BadGeneration, Reason: "the provider could not parse a tool call in the reply"}
	case finish == "error", finish == "abort", finish == "network_error", finish == "insufficient_system_resource":
		return &Error{Class: Unavailable, Reason: "the server gave up on the turn: " + finish}
	case !d.begun && finish == "":
		return notProtocol()
	}
	return nil
}

func (d *draft) cutOff() bool {
	switch strings.ToLower(d.finish) {
	case finishLength, maxTokens, "model_length", "model_context_window_exceeded", "pause_turn":
		return true
	}
	return false
}

// reply judges the text and each call.
func (d *draft) reply() Reply {
	reply, cut := Reply{Turn: event.Turn{Text: string(d.text)}}, d.cutOff()
	for i, c := range d.calls {
		call := Call{Tool: clip(c.name, maxNameBytes)}
		if len(c.id) <= maxCallIDBytes {
			call.ID = c.id
		}
		call.Args, call.Flaw = c.args.parse()
		// Servers close the braces of a call that was cut, so the last one is suspect even if it parses.
		// A stream can interleave calls, so an earlier one may be unfinished too.
		if cut && (i == len(d.calls)-1 || !c.args.complete()) {
			call.Args, call.Flaw = nil, &event.Flaw{
				Code:   event.CodeCutOff,
				Reason: "Your reply reached the output limit before this call was complete, so it was not run. Send it again with less before it, or with shorter arguments.",
			}
		}
		reply.Calls = append(reply.Calls, call)
	}
	switch {
	case len(reply.Calls) > 0:
	case cut:
		reply.Flaw = &event.Flaw{Code: event.CodeCutOff, Reason: "Your reply was cut off at the output limit. Give a shorter one."}
	case strings.TrimSpace(reply.Turn.Text) == "":
		reply.Flaw = &event.Flaw{Code: event.CodeEmptyAnswer, Reason: "Your reply was empty. Call a tool, or give your answer."}
	}
	return reply
}
