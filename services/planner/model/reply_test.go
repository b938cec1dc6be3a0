package model

import (
	"net/http"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
)

func TestStreamedCallsAreToldApart(t *testing.T) {
	const open, rest = `"arguments":"{\"n\":"`, `"arguments":"1}"`
	for name, c := range map[string]struct {
		pieces []string
		want   string
	}{
		"interleaved": {[]string{
			`"index":0,"id":"a","function":{"name":"f",` + open + `}`, `"index":1,"id":"b","function":{"name":"g",` + open + `}`,
			`"index":0,"function":{` + rest + `}`, `"index":1,"function":{"arguments":"2}"}`,
		}, `a f {"n":1}; b g {"n":2}`},
		"all at index 0": {[]string{
			`"index":0,"id":"a","function":{"name":"f",` + open + `}`, `"index":0,"function":{` + rest + `}`,
			`"index":0,"id":"b","function":{"name":"f",` + open + `}`, `"index":0,"function":{"arguments":"2}"}`,
		}, `a f {"n":1}; b f {"n":2}`},
		"no index, interleaved by id": {[]string{
			`"id":"a","function":{"name":"f",` + open + `}`, `"id":"b","function":{"name":"g"}`, `"id":"a","function":{` + rest + `}`,
		}, `a f {"n":1}; b g {}`},
		"no index and no id": {[]string{
			`"function":{"name":"f","arguments":{"n":1}}`, `"function":{"name":"f","arguments":{"n":2}}`, `"function":{"name":"g"}`,
		}, ` f {"n":1};  f {"n":2};  g {}`},
		"one id for two calls": {[]string{
			`"index":0,"id":"a","function":{"name":"f","arguments":"{}"}`,
			`"index":0,"id":"a","function":{"name":"f","arguments":""}`, `"index":0,"function":{"arguments":"{\"n\":2}"}`,
		}, `a f {}; a f {"n":2}`},
		"heading in every piece": {[]string{
			`"index":0,"id":"a","function":{"name":"f",` + open + `}`, `"index":0,"id":"a","function":{"name":"f",` + rest + `}`,
			`"index":0,"id":"a","function":{"name":"f","arguments":""}`,
		}, `a f {"n":1}`},
		"a new id in every piece": {[]string{
			`"index":0,"id":"a","function":{"name":"f",` + open + `}`, `"index":0,"id":"b","function":{` + rest + `}`,
		}, `a f {"n":1}`},
		"name in pieces": {[]string{
			`"index":0,"id":"a","function":{"name":"get_"}`, `"index":0,"function":{"name":"order"}`,
		}, `a get_order {}`},
		"character in pieces": {[]string{
			`"index":0,"id":"a","function":{"name":"f","arguments":"{\"s\":\"\ud83d"}`, `"index":0,"function":{"arguments":"\ude00\"}"}`,
		}, `a f {"s":"😀"}`},
	} {
		t.Run(name, func(t *testing.T) {
			var events []string
			for _, p := range c.pieces {
				events = append(events, piece(p))
			}
			equal(t, "calls", summary(replyTo(t, manifest.OpenAI, stream(append(events, finished("tool_calls"))...))), c.want)
		})
	}
}

const (
	twoCalls  = `"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}},{"id":"b","function":{"name":"f","arguments":"{\"n\":1}"}}]`
	blockCall = `{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"a","name":"f","input":{}}}`
)

func TestACallThatMayBeCutOffNeverRuns(t *testing.T) {
	for name, c := range map[string]struct{ provider, body, want string }{
		"parses": {manifest.OpenAI, completion("length", twoCalls), "a f {}; b f !cut_off"},
		"unfinished earlier call": {manifest.OpenAI, stream(
			piece(`"index":0,"id":"a","function":{"name":"f"}`), piece(`"index":1,"id":"b","function":{"name":"f","arguments":"{"}`),
			finished("length"), finished("stop"),
		), "a f !cut_off; b f !cut_off"},
		"only the usage says so": {manifest.OpenAI,
			`{"choices":[{"finish_reason":"tool_calls","message":{` + twoCalls + `}}],"usage":{"prompt_tokens":5,"completion_tokens":50}}`,
			"a f {}; b f !cut_off"},
		"anthropic":        {manifest.Anthropic, `{"content":[{"type":"tool_use","id":"a","name":"f","input":{}}],"stop_reason":"max_tokens"}`, "a f !cut_off"},
		"anthropic stream": {manifest.Anthropic, stream(blockCall, `{"type":"message_delta","delta":{"stop_reason":"max_tokens"}}`), "a f !cut_off"},
	} {
		t.Run(name, func(t *testing.T) {
			s, req := serve(t, canned{body: c.body}), ask()
			req.MaxOutputTokens = 50
			equal(t, "calls", summary(mustTurn(t, s.model(s.spec(c.provider)), req)), c.want)
		})
	}
}

func TestAnswers(t *testing.T) {
	for name, c := range map[string]struct{ provider, body, text, flaw string }{
		"parts": {manifest.OpenAI, completion("stop",
			`"content":[{"type":"thinking","text":"hm"},{"type":"text","text":"a"},{"type":"text","text":"b"}]`), "ab", ""},
		"refusal":                 {manifest.OpenAI, completion("stop", `"content":null,"refusal":"I cannot."`), "I cannot.", ""},
		"bad byte":                {manifest.OpenAI, completion("stop", "\"content\":\"a\xff\""), "a\ufffd", ""},
		"null error":              {manifest.OpenAI, `{"error":null,"choices":[{"message":{"content":"a"}}]}`, "a", ""},
		"no blank line after end": {manifest.OpenAI, ": ping\n\n" + stream(chunk(`"content":"a"`)) + "data: " + finished("stop"), "a", ""},
		"cut off":                 {manifest.OpenAI, completion("length", `"content":"a"`), "a", event.CodeCutOff},
		"blank":                   {manifest.OpenAI, completion("stop", `"content":" "`), " ", event.CodeEmptyAnswer},
		"anthropic empty":         {manifest.Anthropic, `{"content":[],"stop_reason":"end_turn"}`, "", event.CodeEmptyAnswer},
	} {
		t.Run(name, func(t *testing.T) {
			reply, flaw := replyTo(t, c.provider, c.body), ""
			if reply.Flaw != nil {
				flaw = reply.Flaw.Code
			}
			equal(t, "text", reply.Turn.Text, c.text)
			equal(t, "flaw", flaw, c.flaw)
		})
	}
}

func TestNamesAndIDsAreBounded(t *testing.T) {
	long := "x" + strings.Repeat("é", 500)
	call := replyTo(t, manifest.OpenAI, completion("stop", `"tool_calls":[{"id":"`+long+`","function":{"name":"`+long+`"}}]`)).Calls[0]
	equal(t, "name", call.Tool, long[:127])
	equal(t, "id", call.ID, "")
}

func TestFailuresAreClassified(t *testing.T) {
	const oa, an = manifest.OpenAI, manifest.Anthropic
	wholeCall := piece(`"index":0,"id":"a","function":{"name":"f","arguments":"{}"}`)
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for name, c := range map[string]struct {
		provider string
		response canned
		class    Class
		attempts int
	}{
		"429":                   {oa, canned{status: 429}, RateLimited, maxAttempts},
		"no quota":              {oa, canned{status: 429, body: `{"error":{"code":"insufficient_quota"}}`}, RateLimited, 1},
		"408":                   {oa, canned{status: 408}, Unavailable, maxAttempts},
		"502 from a proxy":      {oa, canned{status: 502, body: "<html>"}, Unavailable, maxAttempts},
		"529":                   {an, canned{status: 529}, Unavailable, maxAttempts},
		"401":                   {an, canned{status: 401}, Unauthorized, 1},
		"404":                   {oa, canned{status: 404, body: `{"error":"no such model"}`}, BadRequest, 1},
		"endless error":         {oa, canned{status: 400, body: strings.Repeat("x", 2*maxErrorBytes)}, BadRequest, 1},
		"context":               {oa, canned{status: 400, body: `[{"error":{"code":"context_length_exceeded"}}]`}, ContextTooLong, 1},
		"anthropic context":     {an, canned{status: 400, body: `{"error":{"message":"prompt is too long: 9 > 8"}}`}, ContextTooLong, 1},
		"unparsed call":         {oa, canned{status: 500, body: `{"error":{"message":"error parsing tool call"}}`}, BadGeneration, maxAttempts},
		"error in a 200":        {oa, canned{body: `{"error":{"code":429,"message":"slow down"}}`}, RateLimited, maxAttempts},
		"error in a choice":     {oa, canned{body: `{"choices":[{"error":{"code":502}}]}`}, Unavailable, maxAttempts},
		"error in a stream":     {an, canned{body: stream(blockCall, `{"type":"error","error":{"type":"overloaded_error"}}`)}, Unavailable, maxAttempts},
		"lost connection":       {an, canned{serve: hangUp}, Unavailable, maxAttempts},
		"empty body":            {oa, canned{}, Unavailable, maxAttempts},
		"web page":              {oa, canned{body: "<html>"}, Unavailable, maxAttempts},
		"no choices":            {oa, canned{body: `{"choices":[]}`}, Unavailable, maxAttempts},
		"half a body":           {oa, canned{body: `{"choices":[`}, Unavailable, maxAttempts},
		"no finish":             {oa, canned{body: stream(wholeCall, "[DONE]")}, Unavailable, maxAttempts},
		"anthropic no finish":   {an, canned{body: stream(blockCall)}, Unavailable, maxAttempts},
		"server gave up":        {oa, canned{body: stream(wholeCall, finished("error"))}, Unavailable, maxAttempts},
		"filtered":              {oa, canned{body: completion("content_filter", twoCalls)}, BadGeneration, maxAttempts},
		"anthropic refusal":     {an, canned{body: `{"content":[],"stop_reason":"refusal"}`}, BadGeneration, maxAttempts},
		"too many calls":        {oa, canned{body: completion("stop", `"tool_calls":[{}`+strings.Repeat(",{}", maxCalls)+`]`)}, BadGeneration, maxAttempts},
		"too much text":         {oa, canned{body: completion("stop", `"content":"`+strings.Repeat("x", maxContentBytes+1)+`"`)}, BadGeneration, maxAttempts},
		"too much in a stream":  {oa, canned{body: strings.Repeat(stream(chunk(`"content":"`+strings.Repeat("x", 1<<20)+`"`)), 5)}, BadGeneration, maxAttempts},
		"piece without a block": {an, canned{body: stream(`{"type":"content_block_delta","index":3}`)}, Unavailable, maxAttempts},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, c.response)
			mustFail(t, s.model(s.spec(c.provider)), c.class)
			equal(t, "attempts", len(s.seen()), c.attempts)
		})
	}
}
