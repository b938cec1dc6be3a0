package e2e

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rein-harness/rein/internal/engine"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
	reach "github.com/rein-harness/rein/internal/wire"
)

func TestHoldsAndUnknownWritesSurviveAKill(t *testing.T) {
	s := stageAlone(t, reintest.Options{}, refunds+"webhook: {url: '$SHOP/hook', secret: '${HOOK_SECRET}'}")
	s.shop.on("orders", alicesOrder)
	s.shop.on("hook", answer(503, ""))
	small := func(order string) turn { return call("refund", `{"order":"`+order+`","amount":5}`) }
	held := s.run(together(refund("600"), small("sibling"))).is(event.Held)
	s.shop.on("refunds", hang, fine)
	lost := s.alice.Begin(s.ask(small("lost")))
	s.shop.await("refunds", 2)

	s.sys.Kill()
	s.shop.on("hook", fine)
	before := len(s.shop.got("hook"))
	s.sys.Start()

	equal(t, "the hold", encode(t, held.again().Approvals), encode(t, held.Approvals))
	held.decide(s.alice, yes).is(event.Completed).told(event.OK, event.OK)
	s.rest(s.alice, lost).is(event.Escalated, event.CodeUnknownEffect)
	s.run(small("sibling"), small("lost")).told(event.Duplicate, event.Unknown)
	s.shop.had("refunds", 3)
	reintest.Eventually(t, "the notice of the hold is delivered", func() bool {
		for _, notice := range s.shop.got("hook")[before:] {
			if strings.Contains(notice.body, held.Approvals[0].ID) {
				return true
			}
		}
		return false
	})
}

func TestAKillUnderLoadLosesNothing(t *testing.T) {
	s := stageAlone(t, reintest.Options{}, effects)
	var (
		clients  sync.WaitGroup
		mu       sync.Mutex
		accepted []string
	)
	for range 16 {
		clients.Go(func() {
			for {
				id := event.NewID("")
				ask := s.ask(call("pay", `{"order":"`+id+`"}`))
				if ask.ID = id; failure(s.alice.Submit(t.Context(), ask)) != nil {
					return
				}
				mu.Lock()
				accepted = append(accepted, id)
				mu.Unlock()
			}
		})
	}
	s.shop.await("pay", 100)
	s.sys.Kill()
	clients.Wait()
	s.sys.Start()

	status, events := map[string]event.Status{}, 0
	for _, id := range accepted {
		status[id] = s.alice.Rest(id).Status
		events += len(s.audit.Trail(id))
	}
	paid := map[string]int{}
	for _, r := range s.shop.got("pay") {
		paid[decode[map[string]string](t, r.body)["order"]]++
	}
	for id, end := range status {
		if (end != event.Completed || paid[id] != 1) && (end != event.Escalated || paid[id] > 1) {
			t.Errorf("%s is %s, and was paid %d times", id, end, paid[id])
		}
	}
	mine := "$MINE AND task_id IN ('" + strings.Join(accepted, "','") + "')"
	equal(t, "rows and events in ClickHouse", s.rows("SELECT concat(count(), ' ', uniqExact(id)) FROM rein.events WHERE "+mine), fmt.Sprint(events, events))
	equal(t, "tasks in ClickHouse", s.rows("SELECT toString(count()) FROM rein.tasks WHERE status != 'running' AND "+mine), fmt.Sprint(len(accepted)))
}

func TestWithNoEngineTasksRunAndTheAuditorCatchesUp(t *testing.T) {
	library := filepath.Join(t.TempDir(), "libchdb.so")
	s := stageAlone(t, reintest.Options{Env: []string{"REIN_ENGINE=" + library}}, plain)
	equal(t, "lines that say how to get it", strings.Count(s.sys.Output(), "rein audit install"), 1)
	equal(t, "the DSN", s.sys.ClickHouse, "")
	s.run(call("pay", `{}`)).is(event.Completed)

	installed, _ := engine.Find()
	reintest.Must(t, os.Symlink(installed, library))
	reintest.Eventually(t, "connection.json names ClickHouse", func() bool {
		now, _ := reach.Announced(s.sys.Dir)
		s.sys.ClickHouse = now.ClickHouse
		return now.ClickHouse != ""
	})
	equal(t, "the trail", s.rows("SELECT concat(tool, ':', status) FROM rein.actions WHERE $MINE ORDER BY time"), "pay:ok answer:ok")
}

func TestAnExternalClickHouseGetsTheTrail(t *testing.T) {
	t.Parallel()
	server, err := engine.Start(t.Context(), t.TempDir(), slog.Default())
	reintest.Must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	reintest.Must(t, server.Ready(t.Context()))
	sys := reintest.Up(t, options(reintest.Options{Env: []string{"REIN_CLICKHOUSE=" + server.WriterDSN()}}))
	s := stageOn(t, sys, newBackend(t), plain)
	s.run(call("pay", `{}`)).is(event.Completed)
	sys.ClickHouse = server.ReaderDSN()
	equal(t, "the trail", s.rows("SELECT status FROM rein.tasks"), "completed")
}
