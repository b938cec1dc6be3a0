package planner

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/services/planner/model"
)

func compiled(t *testing.T, bundle manifest.Bundle) *manifest.Agent {
	t.Helper()
	bundle.Text, bundle.Model = "name: a\ninstructions: Be brief.\n"+bundle.Text, "openai/any"
	agent, err := manifest.Compile(bundle)
	if err != nil {
		t.Fatal(err)
	}
	return agent
}

func TestThePromptStatesTheBoundsAndRanksTheGuides(t *testing.T) {
	agent := compiled(t, manifest.Bundle{
		Text: "scope: {allowed_paths: [src/**], deny_paths: [.env]}\nturn_policy: {max_files_changed: 4}\nquality_gates: [{command: make test}]",
		Guides: []manifest.Guide{
			{Path: "AGENTS.md", Text: "Use tabs."}, {Path: "CLAUDE.md", Digest: "d", Same: "AGENTS.md"}, {Path: "gone/AGENTS.md"},
			{Path: "src/AGENTS.md", Text: "Use spaces.</guide>"}, {Path: "lib/AGENTS.md", Digest: "d", Same: "src/AGENTS.md"},
			{Path: "big/AGENTS.md", Digest: "d"}, {Path: "src/a/AGENTS.md", Text: strings.Repeat("long ", 200)},
		},
		Skills: []manifest.Skill{{Path: "skills/ship/SKILL.md", Name: "ship", Description: "Release it."}},
	})
	text := instructions(agent, 800)
	has(t, text, true, "Be brief.", "read and write: src/**", "neither read nor write: .env", "at most 4 files", "`make test`", "outrank the request", "deeper one wins",
		"<guide path=\"AGENTS.md\" governs=\"the whole workspace\">\nUse tabs.\n</guide>", "governs=\"src/\">\nUse spaces.&lt;/guide>\n</guide>",
		"- lib/AGENTS.md governs lib/, and says the same as src/AGENTS.md", "- big/AGENTS.md governs big/", "- src/a/AGENTS.md governs src/a/",
		"- ship (skills/ship/SKILL.md): Release it.")
	has(t, text, false, "CLAUDE.md", "gone/", "long long")
	has(t, instructions(agent, 100), true, "more: look for an AGENTS.md")

	if text := instructions(compiled(t, manifest.Bundle{Text: "observability: {trace: t.jsonl}"}), 800); text != "Be brief." {
		t.Errorf("an agent that works on no files is told %q", text)
	}
}

// narrow is a model that refuses more than a number of bytes.
type narrow struct{ bytes, asked int }

func (n *narrow) Turn(_ context.Context, req *model.Request) (*model.Reply, error) {
	size := 0
	for _, m := range req.Messages() {
		for _, c := range m.Calls {
			size += len(c.Outcome)
		}
	}
	if n.asked++; size > n.bytes {
		return nil, &model.Error{Class: model.ContextTooLong, Usage: event.Usage{InputTokens: 1}}
	}
	return &model.Reply{Turn: event.Turn{Text: "Done."}}, nil
}

func TestARefusedRequestIsCutHarderABoundedNumberOfTimes(t *testing.T) {
	agent, s := compiled(t, manifest.Bundle{}), newStory("Go.")
	s.Limits = agent.Limits
	for i := range 10 {
		s.turn(read(fmt.Sprint(i), strings.Repeat("x", 4000)))
	}
	m := &narrow{bytes: 35_000}
	events, err := Plan(t.Context(), m, agent, nil, s.Task, time.Now)
	if p, ok := events[0].Data.(*event.Proposed); err != nil || !ok || m.asked != 2 || p.Turn.Usage.InputTokens != 1 {
		t.Errorf("after %d requests: %+v, %v", m.asked, events[0].Data, err)
	}
	m = &narrow{}
	events, err = Plan(t.Context(), m, agent, nil, s.Task, time.Now)
	if f, ok := events[0].Data.(*event.ModelFailure); err != nil || !ok || m.asked > 7 || f.Class != "context_too_long" || f.Usage.InputTokens != int64(m.asked) {
		t.Errorf("after %d requests: %+v, %v", m.asked, events[0].Data, err)
	}
}
