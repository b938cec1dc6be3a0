package trail

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
)

// BenchmarkInsert reports the CPU that an action costs in this process and in the engine, merges
// included, and then the time of a count over the actions view. One operation is half a second's
// batch at 10,000 actions a second; run it with -benchtime 25x for 500,000 events.
func BenchmarkInsert(b *testing.B) {
	const inFlight, rounds = 250, 20
	j := newJournal(b)
	tasks := make([]event.Scope, inFlight)
	for round := range rounds {
		var stages [6][]*event.Event
		for i := range tasks {
			if round%10 == 0 {
				tasks[i] = scope(event.NewID("task_"))
				stages[0] = append(stages[0], event.New(tasks[i], "", j.now, &event.Admitted{Input: "Echo ten times."}))
			}
			action := event.NewID("act_")
			for stage, data := range echo(round*inFlight + i) {
				j.now = j.now.Add(25 * time.Microsecond)
				stages[stage+1] = append(stages[stage+1], event.New(tasks[i], action, j.now, data))
			}
			if round%10 == 9 {
				stages[5] = append(stages[5], event.New(tasks[i], "", j.now, &event.Finished{Status: event.Completed}))
			}
		}
		for _, events := range stages {
			if len(events) > 0 {
				j.commit(writerOf(events[0].Data), events...)
			}
		}
	}

	s := fresh(b)
	var own time.Duration
	engineBefore := engineCPU(b)
	for b.Loop() {
		renew(j.commits)
		before := ownCPU(b)
		must(b, s.Insert(b.Context(), "bench", j.commits))
		own += ownCPU(b) - before
		// Merges end between batches, as they do at the real rate. Otherwise they would be fewer and cheaper.
		for merges := uint64(1); merges > 0; {
			<-time.After(50 * time.Millisecond)
			must(b, s.conn.QueryRow(b.Context(), "SELECT count() FROM system.merges").Scan(&merges))
		}
	}
	actions := b.N * inFlight * rounds
	b.ReportMetric(float64(own.Microseconds())/float64(actions), "go-µs/action")
	b.ReportMetric(float64((engineCPU(b)-engineBefore).Microseconds())/float64(actions), "engine-µs/action")

	engineBefore = engineCPU(b)
	expect(b, "SELECT count() n FROM rein.actions WHERE tool = 'echo' AND status = 'ok'", fmt.Sprintf(`[{"n":%d}]`, actions))
	b.ReportMetric(float64((engineCPU(b) - engineBefore).Milliseconds()), "query-cpu-ms")
	var size uint64
	must(b, s.conn.QueryRow(b.Context(), "SELECT sum(bytes_on_disk) FROM system.parts WHERE active").Scan(&size))
	b.ReportMetric(float64(size)/float64(actions), "disk-B/action")
	b.ReportMetric(0, "ns/op")
}

// renew turns commits into the next batch, with new sequences and new tasks.
func renew(commits []pack.Commit) {
	ids := map[string]string{}
	for i := range commits {
		commits[i].Seq += uint64(len(commits))
		for _, e := range commits[i].Events {
			if ids[e.Task] == "" {
				ids[e.Task] = event.NewID("task_")
			}
			e.Task, e.Time = ids[e.Task], e.Time.Add(time.Second)
		}
	}
}

func ownCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func engineCPU(b *testing.B) (total time.Duration) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", server.PID()))
	if err != nil {
		b.Skip("the engine's CPU time is read from /proc:", err)
	}
	_, fields, _ := strings.Cut(string(stat), ") ")
	for _, field := range strings.Fields(fields)[11:13] { // utime and stime
		ticks, err := strconv.Atoi(field)
		must(b, err)
		total += time.Duration(ticks) * 10 * time.Millisecond
	}
	return total
}
