package planner

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// story builds a task turn by turn.
type story struct{ *task.Task }

func newStory(input string) story {
	return story{&task.Task{Input: input, Workspace: &event.Workspace{Exclusive: true, Gated: true}}}
}

func encoded(v any) event.JSON {
	raw, _ := event.Marshal(v)
	return raw
}

// did returns a closed action. With a result that starts with "!", it failed for that reason.
func did(tool string, args map[string]any, result string) *task.Action {
	a := &task.Action{
		Phase: task.Closed, Proposed: event.Proposed{Origin: event.FromModel, Tool: tool, Args: encoded(args)},
		Decision: &event.Decided{Decision: event.Allow, Read: !strings.Contains(tool, "write") && tool != "pay"},
		Outcome:  &event.Executed{Status: event.OK, Result: event.Text(result)},
	}
	if reason, failed := strings.CutPrefix(result, "!"); failed {
		a.Outcome = &event.Executed{Status: event.Failed, Reason: reason}
	} else if tool == "write_file" {
		a.Decision.File = args["path"].(string)
		a.Outcome.Changes = []event.Change{{Path: a.Decision.File, Kind: event.FileModified}}
	}
	a.Check = &event.Verified{Status: a.Outcome.Status}
	return a
}

func read(path, result string) *task.Action {
	return did("read_file", map[string]any{"path": path}, result)
}

func write(path, content, result string) *task.Action {
	return did("write_file", map[string]any{"path": path, "content": content}, result)
}

func (s story) turn(actions ...*task.Action) *event.Turn {
	s.Spend.Turns++
	s.Turns = append(s.Turns, &event.Turn{Number: s.Spend.Turns})
	for i, a := range actions {
		a.ID, a.TurnNumber, a.Index = fmt.Sprintf("act_%d_%d", s.Spend.Turns, i), s.Spend.Turns, i
		s.Done = append(s.Done, a)
		for _, c := range a.Outcome.Changes {
			if !slices.Contains(s.Work.Changes, c) {
				s.Work.Changes = append(s.Work.Changes, c)
			}
		}
	}
	return s.Turns[len(s.Turns)-1]
}

func (s story) remark(text string) {
	s.Remarks = append(s.Remarks, task.Note{After: len(s.Turns), Text: text})
}

func flat(entries []entry) string {
	var b strings.Builder
	for _, m := range messages(entries) {
		b.WriteString(m.Text + "\n")
		for _, c := range m.Calls {
			fmt.Fprintf(&b, "%s %s %s\n", c.Tool, c.Args, c.Outcome)
		}
	}
	return b.String()
}

func has(t *testing.T, text string, want bool, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) != want {
			t.Errorf("whether it has %q is not %v:\n%.6000s", part, want, text)
		}
	}
}

func TestARemarkFollowsItsTurn(t *testing.T) {
	s := newStory("Fix it.")
	s.remark("The tree has moved.")
	s.turn(write("a", "x", "written"))
	s.remark("A gate is red.")
	s.turn(read("a", "x"))
	outside := task.Conversation{{Outside: true, Message: "Not the model's."}}
	has(t, flat(tell(outside, s.Task, 1<<20)), false, "Not the model's")
	has(t, flat(tell(outside, s.Task, 1<<20)), true, "Fix it.\n"+harnessSays+"The tree has moved.\n\nwrite_file", "written\"}\n"+harnessSays+"A gate is red.\n\nread_file")
}

func TestACutKeepsWhatIsProvenAndDropsWhatIsSpent(t *testing.T) {
	s, bulk := newStory("Fix the parser."), strings.Repeat("lorem ", 500)
	plan := func(status string) *task.Action {
		return did("update_plan", map[string]any{"steps": []task.PlanStep{{Step: "Find it", Status: "done"}, {Step: "Mend it", Status: status}}, "risks": []string{"Tabs are untested."}}, "noted")
	}
	s.turn(plan("pending"), read("a.go", "the old a.go"), read("b.go", "the first b.go"), did("search", map[string]any{"pattern": "("}, "!a dead end"))
	s.turn(write("a.go", "x", "!the first mistake"))
	s.turn(did("search", map[string]any{"pattern": "["}, "!another error"), read("b.go", "b.go again"))
	s.turn(write("a.go", "the new text "+bulk, "a.go was written"), plan("in_progress"))
	s.remark("The gate is red: TestTabs.")
	checked, refused := did("get_order", map[string]any{"id": 7}, "a checked order"), did("pay", nil, "!A person said no.")
	checked.Check.Checks, refused.Reply = 1, &event.Approval{Decision: event.Reject}
	s.turn(checked, refused)
	for i := range 40 {
		s.turn(read(fmt.Sprint("file", i), fmt.Sprintf("%s the middle of %d. %s", bulk[:1000], i, bulk[:1000])))
	}
	text := flat(tell(nil, s.Task, 16<<10))
	has(t, text, true, "Fix the parser.", "the first mistake", "a.go was written", "a checked order", "A person said no.", "TestTabs", "the middle of 38.", "the middle of 39.",
		`write_file {"path":"a.go"}`, "read_file shows the file", "call again",
		"The current step: Mend it", "- [done] Find it", "- a.go (modified)", "- Tabs are untested.")
	has(t, text, false, "the old a.go", "the first b.go", "a dead end", "the new text", "the middle of 3.", "leave a quality gate red")

	// What is spent goes at the first cut, even where it would fit.
	s.Turns, s.Done = s.Turns[:9], s.Done[:len(s.Done)-36]
	s.Spend.Turns = 9
	s.turn(read("big", strings.Repeat("z", 100<<10)))
	s.turn(read("small", "s"))
	text = flat(tell(nil, s.Task, 64<<10))
	has(t, text, false, "the old a.go", "the first b.go", "a dead end")
	has(t, text, true, "the first mistake", strings.Repeat("z", 10<<10))
}

func TestAWithheldResultStaysOutOfItsStub(t *testing.T) {
	s, secret := newStory("Look."), read("a", strings.Repeat("secret ", 2000))
	secret.Check = &event.Verified{Status: event.Failed, Verdict: event.Fail, Reason: strings.Repeat("Not yours. ", 2000)}
	s.turn(secret)
	text := flat(tell(nil, s.Task, leastRoom))
	has(t, text, false, "secret")
	has(t, text, true, "Not yours.", "bytes cut")
}

func TestEveryTranscriptFitsAndChangesOnlyAtACut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		room := rapid.SampledFrom([]int{6 << 10, 20 << 10, 100 << 10}).Draw(t, "room")
		text := rapid.Custom(func(t *rapid.T) string {
			unit := rapid.SampledFrom([]string{"word ", "汉字", "\"\n"}).Draw(t, "unit")
			return strings.Repeat(unit, rapid.SampledFrom([]int{1, 1, 5, 5, 40, 40, 200, 200, 900, 12000}).Draw(t, "times"))
		})
		action := rapid.Custom(func(t *rapid.T) *task.Action {
			path, result := fmt.Sprint("f", rapid.IntRange(0, 30).Draw(t, "file")), rapid.SampledFrom([]string{"", "", "!"}).Draw(t, "fails")+text.Draw(t, "result")
			if rapid.Bool().Draw(t, "writes") {
				return write(path, text.Draw(t, "content"), result)
			}
			return read(path, result)
		})
		var earlier task.Conversation
		for range rapid.IntRange(0, 3).Draw(t, "earlier") {
			old := newStory(text.Draw(t, "input"))
			old.turn(action.Draw(t, "action"))
			old.turn().Text = text.Draw(t, "answer")
			earlier = append(earlier, old.Exchange())
		}
		s := newStory("The request.")
		before := tell(earlier, s.Task, room)
		for range rapid.IntRange(1, 30).Draw(t, "turns") {
			actions := rapid.SliceOfN(action, 1, 3).Draw(t, "calls")
			s.turn(actions...).Text = text.Draw(t, "thought")
			if rapid.Bool().Draw(t, "gated") {
				s.remark(text.Draw(t, "remark"))
			}
			whole := transcript(append(slices.Clone(earlier), s.Exchange()))
			added := whole[slices.IndexFunc(whole, func(e entry) bool { return e.turn == s.Turns[len(s.Turns)-1] }):]
			now := tell(earlier, s.Task, room)

			if sizeOf(now) > room {
				t.Fatalf("%d bytes are told, in a room of %d", sizeOf(now), room)
			}
			if appended := slices.Concat(before, added); sizeOf(appended) <= room && !reflect.DeepEqual(now, appended) {
				t.Fatal("the transcript changed, though the turn fitted")
			} else if sizeOf(appended) > room && now[len(now)-1].kind != restatement {
				t.Fatal("a cut did not restate the task")
			}
			var last entry
			for _, e := range now {
				for _, c := range e.calls {
					if c.Args.Kind() != '{' || !c.Args.IsValid() || !c.Outcome.IsValid() || !strings.Contains(string(c.Outcome), `"status":"`+string(c.action.Status())) {
						t.Fatalf("a call lost its result: %s %s", c.Args, c.Outcome)
					}
				}
				if e.kind == turn {
					last = e
				}
			}
			if last.turn.Number != s.Spend.Turns || len(last.calls) != len(actions) || now[0].kind != request || !strings.Contains(flat(now), s.Input) {
				t.Fatalf("the request or the last turn is gone:\n%s", flat(now))
			}
			before = now
		}
	})
}

func TestCutsAreFarApart(t *testing.T) {
	s, cuts := newStory("Go."), 0
	for i := range 200 {
		s.turn(read(fmt.Sprint(i), strings.Repeat("x", 1000)), write(fmt.Sprint("out", i), "y", "ok"))
		if told := tell(nil, s.Task, 64<<10); told[len(told)-1].kind == restatement {
			cuts++
		}
	}
	if cuts == 0 || cuts > 200/10 {
		t.Errorf("%d cuts in 200 turns", cuts)
	}
}

func BenchmarkTellAfter500Turns(b *testing.B) {
	s := newStory("Go.")
	for i := range 500 {
		s.turn(read(fmt.Sprint(i), strings.Repeat("x", 8000)), write(fmt.Sprint("out", i%20), strings.Repeat("y", 2000), "ok"))
	}
	for b.Loop() {
		tell(nil, s.Task, 360<<10)
	}
}
