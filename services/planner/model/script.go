package model

import (
	"context"
	"fmt"

	"github.com/rein-harness/rein/internal/manifest"
)

// script plays fixed turns. They are judged once, as a provider's would be.
type script []Reply

func newScript(turns []manifest.ScriptTurn) script {
	s := make(script, len(turns))
	for i, turn := range turns {
		d := draft{text: []byte(turn.Answer)}
		for _, call := range turn.Calls {
			d.calls = append(d.calls, &draftCall{name: call.Tool, args: arguments{value: call.Args}})
		}
		s[i] = d.reply()
		s[i].Turn.Provider = manifest.Script
	}
	return s
}

func (s script) Turn(_ context.Context, req *Request) (*Reply, error) {
	if req.Turn < 0 || req.Turn >= len(s) {
		return nil, &Error{Class: BadRequest, Reason: fmt.Sprintf("the script has no turn %d: it ends after %d", req.Turn+1, len(s))}
	}
	reply := s[req.Turn]
	return &reply, nil
}
