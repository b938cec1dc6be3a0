package model

import (
	"bytes"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
)

func nested(depth int) string {
	return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth)
}

func callWith(t *testing.T, arguments string) Call {
	t.Helper()
	return replyTo(t, manifest.OpenAI, completion("tool_calls", `"tool_calls":[{"id":"c","function":{"name":"f","arguments":`+arguments+`}}]`)).Calls[0]
}

func TestUnambiguousArgumentsAreAccepted(t *testing.T) {
	for name, c := range map[string]struct{ sent, want string }{
		"string":         {`" {\"a\": 1}\n"`, `{"a":1}`},
		"object":         {`{"a": [1, 2]}`, `{"a":[1,2]}`},
		"empty string":   {`""`, `{}`},
		"null":           {`null`, `{}`},
		"quoted null":    {`"null"`, `{}`},
		"double-encoded": {`"\"{\\\"a\\\":1}\""`, `{"a":1}`},
		"exact numbers":  {`{"id":12345678901234567890,"sum":10.10}`, `{"id":12345678901234567890,"sum":10.10}`},
		"deepest":        {nested(maxDepth), nested(maxDepth)},
	} {
		t.Run(name, func(t *testing.T) {
			call := callWith(t, c.sent)
			equal(t, "flaw", call.Flaw, nil)
			equal(t, "arguments", string(call.Args), c.want)
		})
	}
}

func TestOtherArgumentsGetAUsableFlaw(t *testing.T) {
	for name, c := range map[string]struct{ sent, want string }{
		"list":                    {`"[1]"`, "not a JSON object"},
		"number":                  {`7`, "not a JSON object"},
		"prose":                   {`"the order"`, "not a JSON object"},
		"unclosed":                {`"{\"a\":"`, "end before"},
		"single quotes":           {`"{'a':1}"`, "at byte 1"},
		"two objects":             {`"{}{}"`, "after their closing brace"},
		"duplicate key":           {`"{\"a\":1,\"\\u0061\":2}"`, `"a" twice`},
		"duplicate key in object": {`{"x":{"a":1,"a":2}}`, `"a" twice`},
		"bad byte":                {"\"{\\\"a\\\":\\\"\xff\\\"}\"", "UTF-8"},
		"bad byte in object":      {"{\"a\":\"\xff\"}", "UTF-8"},
		"half a surrogate pair":   {`{"a":"\ud83d"}`, "not valid JSON"},
		"too deep":                {nested(maxDepth + 1), "64 levels"},
		"too large":               {`{"a":"` + strings.Repeat("x", maxArgumentBytes) + `"}`, "1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			call := callWith(t, c.sent)
			if call.Flaw == nil || call.Args != nil {
				t.Fatalf("accepted as %.100s", call.Args)
			}
			equal(t, "code", call.Flaw.Code, event.CodeInvalidArguments)
			contains(t, call.Flaw.Reason, c.want)
		})
	}
}

func FuzzRepliesGiveStrictObjectsOrFlaws(f *testing.F) {
	f.Add([]byte(completion("stop", `"tool_calls":[{"function":{"name":"f","arguments":"{\"a\":1}"}}]`)))
	f.Add([]byte(stream(piece(`"function":{"name":"f","arguments":"{"}`), piece(`"function":{"arguments":"}"}`), finished("stop"))))
	f.Add([]byte(thinkingStream))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, p := range []protocol{new(chat), new(messages)} {
			var d draft
			into := p.reader(&d)
			if readBody(bytes.NewReader(body), into, &d) != nil {
				continue
			}
			into.close()
			for _, call := range d.reply().Calls {
				if (call.Flaw == nil) != (call.Args.Kind() == '{' && call.Args.IsValid()) {
					t.Errorf("arguments %q came with flaw %v", call.Args, call.Flaw)
				}
			}
		}
	})
}
