package task

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/event"
)

// play folds turns, parted by ";", of calls, parted by ",". A call is "TOOL[:KEY] FATE", and the tool get is a read.
func play(turns string) *Task {
	t, n := admitted(), 0
	outcomes := map[string]event.Executed{
		"ok": {Status: event.OK}, "withheld": {Status: event.OK, Result: event.JSON(`"secret"`)},
		"refused": {Status: event.Failed, Code: event.CodeRefused}, "silent": {Status: event.Failed, Code: event.CodeNoAnswer},
		"unknown": {Status: event.Unknown}, "doubt": {Status: event.Unknown, InDoubt: true},
		"duplicate": {Status: event.Duplicate}, "other": {Status: event.Duplicate, Code: event.CodeOtherArguments},
	}
	for turn := range strings.SplitSeq(turns, ";") {
		var rest []func()
		for i, call := range strings.Split(turn, ",") {
			n++
			id, words := fmt.Sprint(n), strings.Fields(call)
			tool, key, _ := strings.Cut(words[0], ":")
			proposed := &event.Proposed{Origin: event.FromModel, Tool: tool}
			if i == 0 {
				proposed = nextTurn(t, *proposed)
			}
			t.then(id, proposed)
			rest = append(rest, func() {
				outcome, allowed := outcomes[words[1]]
				decided, verified := &event.Decided{Decision: event.Deny, Effect: key, Read: tool == "get"}, &event.Verified{Status: outcome.Status}
				if allowed {
					decided.Decision = event.Allow
				}
				if words[1] == "withheld" {
					verified = &event.Verified{Status: event.Failed, Verdict: event.Fail, Reason: "Not yours."}
				}
				t.then(id, decided, &outcome, verified)
			})
		}
		for _, finish := range rest {
			finish()
		}
	}
	return t.then("answer", nextTurn(t, event.Proposed{Final: true}), &event.Decided{Decision: event.Allow}, &event.Verified{Status: event.OK})
}

func TestStatusAndReport(t *testing.T) {
	for turns, want := range map[string]string{
		"get ok; pay ok":             "completed done [2] not done []",
		"pay duplicate":              "completed done [1] not done []",
		"pay denied":                 "incomplete done [] not done [1]",
		"pay refused":                "incomplete done [] not done [1]",
		"pay unknown":                "incomplete done [] not done [1]",
		"pay withheld":               "incomplete done [] not done [1]",
		"get silent":                 "incomplete done [] not done [1]",
		"get silent; get ok":         "completed done [] not done []",
		"get refused; get withheld":  "completed done [] not done []",
		"pay denied; pay ok":         "completed done [2] not done []",
		"pay ok; pay denied":         "incomplete done [1] not done [2]",
		"pay denied, pay ok":         "incomplete done [2] not done [1]",
		"pay denied; mail ok":        "incomplete done [2] not done [1]",
		"pay:A denied; pay:B ok":     "incomplete done [2] not done [1]",
		"pay:A denied; voucher:A ok": "completed done [2] not done []",
		"pay:A refused, pay:A ok":    "completed done [2] not done []",
		"pay:A ok; pay:A other":      "incomplete done [1] not done [2]",
		"mail ok; pay:A doubt":       "escalated done [1] not done [2]",
	} {
		end := play(turns).Ending()
		ids := func(items []event.Item) (ids []string) {
			for _, item := range items {
				ids = append(ids, item.Action)
			}
			return ids
		}
		if got := fmt.Sprintf("%s done %v not done %v", end.Status, ids(end.Report.Done), ids(end.Report.NotDone)); got != want {
			t.Errorf("%s: got %s, want %s", turns, got, want)
		}
		if end.Report.StopReason == "" || (len(end.Report.Needs) > 0) != (end.Status == event.Escalated) {
			t.Errorf("%s: the report is %+v", turns, end.Report)
		}
	}
}

func TestAWriteInDoubtOutweighsACancel(t *testing.T) {
	stop := &event.Stop{Status: event.Cancelled, Code: event.CodeCancelled}
	if end := play("pay doubt").then("", stop).Ending(); end.Status != event.Escalated || end.Report.StopReason != event.CodeUnknownEffect {
		t.Errorf("got %+v", end)
	}
	if end := play("pay ok").then("", stop).Ending(); end.Status != event.Cancelled || len(end.Report.Done) != 1 {
		t.Errorf("got %+v", end)
	}
}

func TestTheModelGetsTheReasonForAWithheldResultAndNotTheResult(t *testing.T) {
	if got, want := string(play("get withheld").Done[0].Told()), `{"status":"failed","reason":"Not yours.","retryable":false}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
