package cluster

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

const apart = `name: apart
tools: {allow: [run_command]}
quality_gates: [{command: "test $(wc -l < steps) = 2"}]
model:
  provider: script
  turns:
    - calls: [{tool: run_command, args: {command: echo 1 >> steps}}]
    - calls: [{tool: run_command, args: {command: "echo 2 >> steps; test -e carry-on || sleep 3600"}}]
    - answer: Done.
    - answer: Done.
`

func TestExecutorsAndSensorsThatRunApartShareAWorkspace(t *testing.T) {
	root, shared := t.TempDir(), []string{"--data", t.TempDir()}
	c := reintest.StartCluster(t, reintest.ClusterOptions{
		Servers: 1, Replicas: 1, Partitions: 1, Manifests: []string{reintest.File(t, "harness.yaml", apart)},
		Args: map[event.Service][]string{event.Gateway: {"--workspace", root}, event.Executor: shared, event.Sensors: shared},
	})
	alice, ask := c.Admin().Grant("acme", "alice"), reintest.Submission{Agent: "apart", Input: "Count."}
	id := alice.Begin(ask)
	reintest.Eventually(t, "the second command is allowed", func() bool {
		allowed := 0
		for _, e := range alice.Trail(id) {
			if d, ok := e.Data.(*event.Decided); ok && d.IdempotencyKey != "" {
				allowed++
			}
		}
		return allowed == 2
	})
	c.Services[event.Executor][0].Kill()
	reintest.Must(t, os.WriteFile(filepath.Join(root, "carry-on"), nil, 0o600))
	c.Add(event.Executor)
	complete(alice, id)

	// The second task makes it four lines, which is red.
	end := alice.Run(ask)
	if steps, _ := os.ReadFile(filepath.Join(root, "steps")); end.Status != event.Incomplete || string(steps) != "1\n2\n" {
		t.Errorf("the second task is %s, and leaves %q", end.Status, steps)
	}
}
