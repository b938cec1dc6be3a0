package show

import (
	"io"
	"strings"
	"time"

	"github.com/rein-harness/rein/internal/task"
)

// Trips prints trips with their evidence.
func Trips(w io.Writer, trips ...*task.Trip) {
	if len(trips) == 0 {
		Printf(w, "No wire has tripped.\n")
	}
	for i, trip := range trips {
		if i > 0 {
			Printf(w, "\n")
		}
		line := func(label, text string) {
			if text != "" {
				Printf(w, "  %-9s %s\n", label, strings.ReplaceAll(Text(text), "\n", " "))
			}
		}
		state, tenant := "reset", trip.Tenant
		if trip.Active {
			state = "active"
		}
		if tenant == "" {
			tenant = "(all)"
		}
		Printf(w, "%s  %s  %s: %s\n", trip.ID, state, Text(trip.Wire), Text(string(trip.Response)))
		line("tripped", trip.Time.Local().Format(time.DateTime))
		line("by", trip.By)
		line("tenant", tenant)
		line("agent", trip.Agent)
		line("version", trip.Version)
		line("tool", trip.Tool)
		line("task", trip.Task)
		line("reason", trip.Reason)
		line("evidence", string(trip.Evidence))
		if trip.Active {
			line("to lift", "rein reset "+trip.ID)
			continue
		}
		line("reset", trip.Reset.Time.Local().Format(time.DateTime))
		line("reset by", trip.Reset.By)
		line("note", trip.Reset.Note)
	}
}
