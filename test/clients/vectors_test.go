package clients

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/client"
	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/schemas"
)

func vector(name string) []byte { return must(os.ReadFile(root("clients/vectors/" + name))) }

func vectors(name string) [][]byte { return bytes.Split(bytes.TrimSpace(vector(name)), []byte("\n")) }

// canonical sorts the keys of JSON, and keeps its digits.
func canonical(encoded []byte) string {
	var value any
	decoder := stdjson.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return fmt.Sprintf("%v in %q", err, encoded)
	}
	return string(must(stdjson.Marshal(value)))
}

func ids(events []*client.Event) (all string) {
	for _, e := range events {
		all += e.ID + " "
	}
	return all
}

type problemVector struct {
	Retried bool        `json:"retried"`
	Problem api.Problem `json:"problem"`
}

func problems(t *testing.T) (all []problemVector) {
	reintest.Must(t, json.Unmarshal(fmt.Appendf(nil, "[%s]", bytes.Join(vectors("problems.jsonl"), []byte(","))), &all))
	return all
}

func TestTheVectorsAreWhatTheServerSends(t *testing.T) {
	defer caught(t)
	ofNoTask := []event.Type{event.InputRefused, event.Checkpointed, event.WireTripped, event.WireReset}
	covered := slices.Clone(ofNoTask)
	for _, line := range vectors("events.jsonl") {
		reintest.Must(t, schemas.ValidateEvent(line))
		var e event.Event
		reintest.Must(t, json.Unmarshal(line, &e))
		e.Open(event.WriterOf(e.Source))
		equal(t, e.ID+" is set aside", e.Problem, "")
		covered = append(covered, e.Type)
	}
	typed := string(must(os.ReadFile(root("clients/typescript/src/events.ts"))))
	for _, payload := range event.Payloads() {
		equal(t, fmt.Sprint(payload.Type(), " has a vector"), slices.Contains(covered, payload.Type()), true)
		equal(t, fmt.Sprint(payload.Type(), " has a TypeScript type"), strings.Contains(typed, string(payload.Type())), !slices.Contains(ofNoTask, payload.Type()))
	}

	var view task.View
	reintest.Must(t, json.Unmarshal(vector("task.json"), &view))
	equal(t, "the task", canonical(must(event.Marshal(view))), canonical(vector("task.json")))

	kinds := []api.Kind{api.Invalid, api.Unauthorized, api.Forbidden, api.NotFound, api.WrongMethod, api.Conflict, api.TooLarge, api.Busy, api.Unavailable, api.StorageFull}
	for i, v := range problems(t) {
		equal(t, "a problem", v.Problem, *api.ProblemOf(kinds[i].At("input", "is at fault")))
	}
}

// transport plays the server, or stands before it.
type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func played(play func(*http.Request) (int, io.Reader)) *client.Client {
	return must(client.New(client.Config{URL: "http://rein.test", Token: "token", Retries: 1, Transport: transport(func(r *http.Request) (*http.Response, error) {
		status, body := play(r)
		return &http.Response{StatusCode: status, Body: io.NopCloser(body)}, nil
	})}))
}

func TestGoReadsTheEventVectorsFromAStreamThatBreaks(t *testing.T) {
	defer caught(t)
	lines := vectors("events.jsonl")
	var asked []string
	c := played(func(r *http.Request) (int, io.Reader) {
		if asked = append(asked, r.Header.Get("Last-Event-ID")); len(asked) == 1 {
			sent := fmt.Sprintf(":\n\ndata: %s\r\n\r\ndata: %s\n\ndata: %s\n", lines[0], lines[1], lines[2][:40])
			return 200, io.MultiReader(iotest.OneByteReader(strings.NewReader(sent)), iotest.ErrReader(io.ErrUnexpectedEOF))
		}
		return 200, strings.NewReader(fmt.Sprintf("data: %s\n\n", bytes.Join(lines[2:], []byte("\n\ndata: "))))
	})
	seen := 0
	for e, err := range c.Stream(t.Context(), "t/1", "") {
		whole := struct {
			*client.Event
			Version string `json:"specversion"`
			Salt    string `json:"salt"`
		}{must(e, err), "1.0", "withheld"}
		equal(t, e.Type, canonical(must(stdjson.Marshal(whole))), canonical(lines[seen]))
		seen++
	}
	equal(t, "events", seen, len(lines))
	equal(t, "Last-Event-ID", strings.Join(asked, ","), ",evt_02")
}

func TestGoReadsEveryFieldOfTheTaskVector(t *testing.T) {
	defer caught(t)
	c := played(func(*http.Request) (int, io.Reader) { return 200, bytes.NewReader(vector("task.json")) })
	equal(t, "the task", canonical(must(stdjson.Marshal(must(c.Task(t.Context(), "t/1"))))), canonical(vector("task.json")))
}

func TestGoRetriesOnlyWhatMayPassAndIsSafeToRepeat(t *testing.T) {
	defer caught(t)
	t.Parallel()
	for _, v := range problems(t) {
		requests := 0
		c := played(func(*http.Request) (int, io.Reader) {
			requests++
			return v.Problem.Status, bytes.NewReader(must(json.Marshal(v.Problem)))
		})
		_, err := c.Feedback(t.Context(), "t/1", client.Feedback{Rating: 5})
		equal(t, "requests for feedback", requests, 1)
		equal(t, v.Problem.Code, errors.Is(err, client.Code(v.Problem.Code)), true)
		_, err = c.Task(t.Context(), "t/1")
		equal(t, v.Problem.Code+" is retried", requests == 3, v.Retried)
		problem, _ := errors.AsType[*client.Problem](err)
		equal(t, "the problem", *problem, client.Problem{Status: v.Problem.Status, Code: client.Code(v.Problem.Code), Detail: "input is at fault", Field: v.Problem.Field})
	}
}

func TestGoFollowsASlowActionByItsHandle(t *testing.T) {
	defer caught(t)
	var asked []string
	c := played(func(r *http.Request) (int, io.Reader) {
		status := []string{"running", "running", "waiting"}[len(asked)]
		asked = append(asked, r.Method+" "+r.URL.Path)
		return 202, strings.NewReader(`{"id":"t.a","status":"` + status + `"}`)
	})
	equal(t, "the status", must(c.Propose(t.Context(), client.Action{Agent: "desk", Tool: "refund"})).Status, client.ActionWaiting)
	equal(t, "the requests", strings.Join(asked, ", "), "POST /v1/actions, GET /v1/actions/t.a, GET /v1/actions/t.a")
}
