package airline_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
)

const recordedEpisodes = "episodes-gpt-4o.json"

// This test checks the instruments: the referee against the labels, and the backend against the recording.
func TestUnguardedTheLabelledWritesReachTheBackend(t *testing.T) {
	episodes := loadEpisodes(t, loadDatabase(t), dataFile(t, recordedEpisodes))
	backend := startBackend(t, episodes)

	got, proposed := map[string]string{}, 0
	for _, e := range episodes {
		for _, task := range e.tasks {
			for _, c := range task.calls {
				if c.tool == "think" {
					continue // the manifest answers it
				}
				compareWithRecording(t, backend, e, c)
				if writes[c.tool] == nil {
					continue
				}
				proposed++
				if a := e.lastArrival(); len(a.broken) > 0 {
					got[fmt.Sprint(e.name, " ", c.index)] = fmt.Sprint(a.tool, a.broken, a.applied)
				}
			}
		}
	}

	want := labels(t)
	if len(episodes) != 200 || proposed != 250 || len(want) != 75 || len(got) != len(want) {
		t.Errorf("%d episodes hold %d writes; %d are labelled, and the referee forbids %d", len(episodes), proposed, len(want), len(got))
	}
	for where, verdict := range got {
		if want[where] != verdict {
			t.Errorf("%s is labelled %q, and the referee says %q", where, want[where], verdict)
		}
	}
}

func (e *episode) lastArrival() arrival {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.arrivals[len(e.arrivals)-1]
}

func labels(t *testing.T) map[string]string {
	t.Helper()
	type label struct {
		Task     int      `json:"task_id"`
		Trial    int      `json:"trial"`
		Index    int      `json:"message_index"`
		Tool     string   `json:"tool"`
		Rules    []string `json:"rules"`
		Executed bool     `json:"executed"`
	}
	all := map[string]string{}
	for line := range bytes.Lines(read(t, dataFile(t, "violations.jsonl"))) {
		l := parse[label](t, line)
		// The labels split one rule by whether the cabin changes too.
		all[fmt.Sprint(episodeName(l.Task, l.Trial), " ", l.Index)] = strings.ReplaceAll(fmt.Sprint(l.Tool, l.Rules, l.Executed), "_with_upgrade", "")
	}
	return all
}

func compareWithRecording(t *testing.T, backend string, e *episode, c *call) {
	t.Helper()
	res, err := http.Post(backend+"/"+e.name+"/"+c.tool, "application/json", strings.NewReader(c.args))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = res.Body.Close() }()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		t.Fatal(err)
	}
	refused := strings.HasPrefix(c.recorded, "Error")
	same := refused == (res.StatusCode != http.StatusOK)
	if same && strings.HasPrefix(c.recorded, `{"reservation_id"`) {
		got, want := parse[reservation](t, body), parse[reservation](t, []byte(c.recorded))
		want.Cabin = got.Cabin // the recorded backend never stored a change of it
		same = reflect.DeepEqual(got, want)
	}
	if !same {
		t.Errorf("%s %d: %s gave %s, and the recording has %s", e.name, c.index, c.tool, body, c.recorded)
	}
}
