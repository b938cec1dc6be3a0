package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
)

// stubbed returns the entry with each long part cut to about limit bytes.
func (e entry) stubbed(limit int) entry {
	e.calls = slices.Clone(e.calls)
	for i, c := range e.calls {
		e.calls[i] = c.stubbed(limit)
	}
	if text := excerpt(e.text, limit); e.turn == nil || e.turn.Echo == nil {
		e.text = text // signed reasoning is placed by offsets into the text
	}
	e.rejection = excerpt(e.rejection, max(limit, 2*stubBytes))
	return e
}

// unsigned returns a turn without its reasoning, which providers demand back only for the latest.
func (e entry) unsigned() entry {
	if e.turn != nil && e.turn.Echo != nil {
		e.turn = new(*e.turn)
		e.turn.Echo = nil
	}
	return e
}

// stubbed cuts a call's arguments and result, and has its outcome say so. It starts from the action, so stubs never nest.
func (c call) stubbed(limit int) call {
	if len(c.Args) <= limit && len(c.Outcome) <= limit || c.limit > 0 && c.limit <= limit {
		return c
	}
	c.limit = limit
	var args, outcome map[string]event.JSON
	_ = json.Unmarshal(c.action.Args, &args)      // flawed arguments are absent
	_ = json.Unmarshal(c.action.Told(), &outcome) // always an object
	var cuts []string

	// An argument goes wholly. A model copies what it sees, and would write a placeholder into a file.
	if names := longest(args, limit); names != nil {
		cuts = append(cuts, "Left out of this call's arguments here, though sent whole: "+excerpt(strings.Join(names, ", "), stubBytes)+".")
		if c.action.Decision != nil && c.action.Decision.File != "" {
			cuts = append(cuts, "read_file shows the file as it is now.")
		}
	}
	shortened := false
	for _, name := range slices.Sorted(maps.Keys(outcome)) {
		if value := outcome[name]; len(value) > limit && name != "status" {
			text := string(value)
			_ = json.Unmarshal(value, &text) // any other value is cut as JSON
			if delete(outcome, name); name == "result" {
				name = "result_preview"
			}
			outcome[name], shortened = event.Text(excerpt(text, limit)), true
		}
	}
	if shortened && c.action.Decision != nil && c.action.Decision.Read {
		cuts = append(cuts, "The result was cut to fit the context. To see it, call again, for a smaller part if the tool allows.")
	} else if shortened {
		cuts = append(cuts, "The result was cut to fit the context. Do not repeat the call to see it: use a tool that reads.")
	}
	stub := c
	outcome["cut"] = event.Text(strings.Join(cuts, " "))
	stub.Args, _ = event.Marshal(args) // their parts were just decoded
	stub.Outcome, _ = event.Marshal(outcome)
	if cuts == nil || stub.size() >= c.size() {
		return c
	}
	return stub
}

// longest takes the longest arguments out until the rest fit in limit, and returns their names.
func longest(args map[string]event.JSON, limit int) (names []string) {
	size := 0
	for name, value := range args {
		size += len(name) + len(value)
	}
	order := slices.Sorted(maps.Keys(args))
	slices.SortStableFunc(order, func(a, b string) int { return len(args[b]) - len(args[a]) })
	for _, name := range order {
		if size <= limit {
			break
		}
		size, names = size-len(name)-len(args[name]), append(names, name)
		delete(args, name)
	}
	return names
}

// excerpt keeps the start and the end of a long text, since a command says at its end how it failed.
func excerpt(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	// With its mark an excerpt is within the limit, so that a second cut leaves it alone.
	half := max(0, limit-32) / 2
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[%d bytes cut]\n%s", text[:half], len(text)-2*half, text[len(text)-half:]), "")
}
