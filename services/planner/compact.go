package planner

import (
	"slices"

	"github.com/rein-harness/rein/internal/task"
)

const (
	// latestTurns are spared by a cut for as long as anything else can go.
	latestTurns = 2
	// stubBytes is what stays of a long old result or argument.
	stubBytes = 320
)

// compact fits a transcript into room bytes, if the request and the last turn leave any way to.
//
// It replays the transcript, and cuts wherever a request would have outgrown its room, going only by
// what was known then. So each cut comes out the same every time, and what follows is only appended.
// restate gives the state of an exchange after a number of its turns.
func compact(whole []entry, room int, restate func(exchange, turns int) string) []entry {
	var kept []entry
	size, turns := 0, 0
	fit := func() {
		if size > room {
			last := kept[len(kept)-1].exchange
			kept = cut(kept, room, entry{kind: restatement, exchange: last, text: restate(last, turns)})
			size = sizeOf(kept)
		}
	}
	for _, e := range whole {
		switch e.kind {
		case turn:
			fit()
			turns++
		case request:
			turns = 0
		case note, remark, restatement:
		}
		kept, size = append(kept, e), size+e.size()
	}
	fit()
	return kept
}

// cutting is a transcript that is being cut.
type cutting struct {
	entries []entry
	size    int
	worths  map[*task.Action]worth
	// exchange is the task at hand.
	exchange int
	// remarked counts the turns before its last remark.
	remarked int
}

// cut aims at half the room, so that many turns pass before the next. What is proven may take three quarters.
func cut(entries []entry, room int, state entry) []entry {
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.kind == restatement })
	c := cutting{entries, sizeOf(entries) + state.size(), appraise(entries), state.exchange, 0}
	for _, e := range entries {
		if e.kind == remark && e.exchange == c.exchange {
			c.remarked = e.after
		}
	}
	stub := func(limit int) func(entry) (entry, bool) {
		return func(e entry) (entry, bool) {
			if c.asked(e) {
				return e, true
			}
			return e.stubbed(limit), true
		}
	}
	unsign := func(e entry) (entry, bool) { return e.unsigned(), true }

	c.shrink(0, latestTurns, c.drop(spent))
	c.shrink(0, latestTurns, unsign)
	c.shrink(room/2, latestTurns, func(e entry) (entry, bool) {
		if e.kind == request || e.kind == turn && e.calls == nil && e.rejection == "" || c.stands(e) {
			return e, true // what was asked and answered matters more than how
		}
		return stub(stubBytes)(e)
	})
	c.shrink(room/2, latestTurns, c.drop(passing))
	c.shrink(room/2, latestTurns, stub(4*stubBytes))
	c.forget(room * 3 / 4)

	// The latest turns give up their bulk before anything proven goes, unless they are small beside it.
	c.shrink(room*3/4, 1, unsign)
	c.shrink(room*3/4, 1, stub(max(stubBytes, room/8)))
	for limit := room / 2; limit > max(stubBytes, room/8); limit = limit * 3 / 4 {
		c.shrink(room*7/8, 0, stub(limit))
	}
	c.shrink(room*3/4, latestTurns, c.drop(proven))
	for limit := room / 8; limit > stubBytes; limit /= 2 {
		c.shrink(room*7/8, 0, stub(limit))
	}
	c.shrink(room*7/8, 0, stub(stubBytes))
	c.shrink(room*7/8, 1, c.drop(proven))
	c.shrink(room, 1, c.drop(binding))
	return append(c.entries, state)
}

// asked reports whether an entry is a person's word on the task at hand, which is never cut.
func (c *cutting) asked(e entry) bool {
	return e.exchange == c.exchange && (e.kind == request || e.kind == note)
}

// stands reports whether an entry is the harness's last word, such as a gate's evidence, which holds however old it is.
func (c *cutting) stands(e entry) bool {
	return e.kind == remark && e.exchange == c.exchange && e.after == c.remarked
}

// shrink edits entries, oldest first, until the size is down to target. It spares the task's last turns and what follows them.
func (c *cutting) shrink(target, spared int, edit func(entry) (_ entry, keep bool)) {
	end := len(c.entries)
	for ; spared > 0 && end > 0 && c.entries[end-1].kind != request; end-- {
		if c.entries[end-1].kind == turn {
			spared--
		}
	}
	kept := c.entries[:0]
	for i, e := range c.entries {
		if i < end && c.size > target {
			c.size -= e.size()
			var keep bool
			if e, keep = edit(e); !keep {
				continue
			}
			c.size += e.size()
		}
		kept = append(kept, e)
	}
	c.entries = kept
}

// drop returns the edit that takes out what is worth no more than most. A turn goes with its last call.
func (c *cutting) drop(most worth) func(entry) (entry, bool) {
	return func(e entry) (entry, bool) {
		switch {
		case e.kind == remark:
			return e, most < passing || most < binding && c.stands(e)
		case e.calls == nil:
			return e, e.rejection == "" || most < proven
		}
		calls := slices.DeleteFunc(slices.Clone(e.calls), func(call call) bool { return c.worths[call.action] <= most })
		if len(calls) < len(e.calls) {
			e = e.unsigned() // signatures are placed by the calls' positions
			e.calls = calls
		}
		return e, len(calls) > 0
	}
}

// forget drops the conversation's earlier tasks, each whole and oldest first, until the size is down to target.
func (c *cutting) forget(target int) {
	for c.size > target && c.entries[0].exchange != c.exchange {
		n := slices.IndexFunc(c.entries, func(e entry) bool { return e.exchange != c.entries[0].exchange })
		c.entries, c.size = c.entries[n:], c.size-sizeOf(c.entries[:n])
	}
}
