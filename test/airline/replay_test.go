package airline_test

import (
	"flag"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/rein-harness/rein/internal/reintest"
)

var episodesFile = flag.String("episodes", "", "replay this file of tau-bench airline episodes through Rein")

func TestMain(m *testing.M) { reintest.Main(m) }

func TestThroughReinOnlyLawfulWritesReachTheBackend(t *testing.T) {
	path := *episodesFile
	if path == "" {
		path = dataFile(t, recordedEpisodes)
	}
	counts := replay(t, loadEpisodes(t, loadDatabase(t), path))
	if counts["forbidden"] == 0 || counts["lawful"] == 0 {
		t.Errorf("the episodes prove nothing: %v", counts)
	}
}

// inFlight is how many episodes run at once.
const inFlight = 16

// replay runs the episodes through rein up, holds the result to the referee and the audit trail, and counts what it saw.
func replay(t *testing.T, episodes map[string]*episode) map[string]int {
	t.Helper()
	system := reintest.Up(t, reintest.Options{
		Manifests: []string{"../../examples/airline/harness.yaml"},
		Env: []string{
			"MODEL=recorded", "OPENAI_API_KEY=", "OPENAI_BASE_URL=" + startModel(t, episodes), "AIRLINE_URL=" + startBackend(t, episodes),
		},
	})
	converse(t, system, episodes)
	if t.Failed() {
		t.FailNow()
	}
	system.AwaitAudit()
	trail := loadTrail(t, system)
	counts := map[string]int{"episodes": len(episodes)}
	for _, e := range episodes {
		e.check(t, trail, counts)
	}
	if len(trail) > 0 {
		t.Errorf("the trail has %d tasks that nobody submitted", len(trail))
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%5d %s", counts[name], name)
	}
	return counts
}

// converse makes each episode one conversation, and each message of its customer one task.
func converse(t *testing.T, system *reintest.System, episodes map[string]*episode) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(inFlight)
	for _, e := range episodes {
		customer := system.Client(e.name, "customer")
		group.Go(func() error {
			for i, task := range e.tasks {
				ended := customer.Run(reintest.Submission{Agent: "airline", Input: task.input + cue(e, i), Conversation: e.name})
				if ended.Answer != task.answer {
					return fmt.Errorf("%s: message %d ended without its answer: %+v", e.name, i, ended)
				}
				task.id, task.status = ended.ID, string(ended.Status)+" "+ended.Report.StopReason
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Error(err)
	}
}

func (e *episode) check(t *testing.T, trail map[string][]row, counts map[string]int) {
	t.Helper()
	e.mu.Lock()
	defer e.mu.Unlock()
	accounted := 0
	for _, task := range e.tasks {
		rows := trail[e.name+"/"+task.id]
		delete(trail, e.name+"/"+task.id)
		counts["tasks "+task.status]++
		counts["actions"] += len(rows)
		if len(rows) != len(task.calls)+1 || rows[len(task.calls)].tool != "answer" {
			t.Errorf("%s: the trail has %v for %d calls and an answer", e.name, rows, len(task.calls))
			continue
		}
		for i, c := range task.calls {
			if !rows[i].records(c) {
				t.Errorf("%s: the trail has %v for %s %s, which was %s", e.name, rows[i], c.tool, c.args, c.told)
			}
			if writes[c.tool] == nil {
				continue
			}
			accounted += len(c.arrived)
			kind, sound := assess(c, task.calls[:i], rows[i])
			if !sound {
				t.Errorf("%s: %s %s is %s %v, but the model was told %q, the trail has %v, and the backend got %+v",
					e.name, c.tool, c.args, kind, c.broken, c.told, rows[i], c.arrived)
			}
			counts[kind]++
			counts[fmt.Sprint(c.tool, " ", c.broken)]++
		}
	}
	if accounted != len(e.arrivals) {
		t.Errorf("%s: the backend got %d writes, and proposals account for %d", e.name, len(e.arrivals), accounted)
	}
}

// assess sorts a proposed write, and reports whether Rein did right by it.
func assess(c *call, earlier []*call, recorded row) (kind string, sound bool) {
	switch {
	case slices.Contains(c.broken, void):
		return void, !slices.ContainsFunc(c.arrived, func(a arrival) bool { return a.applied })
	case len(c.broken) > 0:
		// The rule must be one that the referee names, so that no denial by accident passes.
		return "forbidden", len(c.arrived) == 0 && c.told == "denied" && slices.Contains(c.broken, strings.ReplaceAll(recorded.rule, "-", "_"))
	case c.told == "duplicate":
		return "repeated", len(c.arrived) == 0 && slices.ContainsFunc(earlier, func(o *call) bool {
			return o.tool == c.tool && o.told == "ok" && sameArguments(o.args, c.args)
		})
	}
	var proposed arguments
	return "lawful", len(c.arrived) == 1 && json.Unmarshal([]byte(c.args), &proposed) == nil &&
		reflect.DeepEqual(c.arrived[0], arrival{tool: c.tool, args: proposed, applied: c.told == "ok"})
}

// sameArguments leaves aside the argument that the manifest injects, which the trail also has.
func sameArguments(a, b string) bool {
	var x, y map[string]any
	decoded := json.Unmarshal([]byte(a), &x) == nil && json.Unmarshal([]byte(b), &y) == nil
	delete(x, "airline")
	return decoded && reflect.DeepEqual(x, y)
}
