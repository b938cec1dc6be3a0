package bus

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func TestAssignSpreadsPartitionsEvenlyOverThoseThatMayServe(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members, newest := map[string]beat{}, 0
		for _, id := range rapid.SliceOfNDistinct(rapid.StringMatching(`[a-z]{1,6}`), 0, 12, rapid.ID).Draw(t, "ids") {
			m := beat{ID: id, Generation: rapid.IntRange(1, 2).Draw(t, "generation"), Leaving: rapid.IntRange(0, 4).Draw(t, "leaving") == 4}
			if members[id] = m; !m.Leaving {
				newest = max(newest, m.Generation)
			}
		}
		owners := assign(members, rapid.IntRange(1, 64).Draw(t, "partitions"))
		load := map[string]int{}
		for id, m := range members {
			if !m.Leaving && m.Generation == newest {
				load[id] = 0
			}
		}
		for partition, owner := range owners {
			if _, may := load[owner]; may {
				load[owner]++
			} else if owner != "" || len(load) > 0 {
				t.Fatalf("partition %d goes to %q, of %v", partition, owner, members)
			}
		}
		for id, n := range load {
			if even := len(owners) / len(load); n != even && n != even+1 {
				t.Fatalf("%s has %d of %d: %v", id, n, len(owners), load)
			}
		}
		// Each replica works it out alone, from a map.
		if again := assign(members, len(owners)); fmt.Sprint(again) != fmt.Sprint(owners) {
			t.Fatalf("%v, and then %v", owners, again)
		}
	})
}
