package cluster

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

// BenchmarkTakeover kills one of two replicas, and reports the time until tasks in all partitions have completed.
func BenchmarkTakeover(b *testing.B) {
	for _, service := range event.Writers {
		b.Run(string(service), func(b *testing.B) {
			opts := refunds(b, reintest.NewShop(b, nil), 2)
			opts.Servers, opts.Partitions = 3, 16
			c := reintest.StartCluster(b, opts)
			alice, victim := c.Admin().Grant("acme", "alice"), c.Services[service][0]
			var took []float64
			for b.Loop() {
				killed := time.Now()
				victim.Kill()
				complete(alice, begin(alice, fmt.Sprint(len(took), "-"), 48)...)
				took = append(took, time.Since(killed).Seconds())
				victim.Start()
				c.AwaitReady()
			}
			b.ReportMetric(slices.Max(took), "worst-takeover-s")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkScaling reports the refunds that one and three executors make in a second, when
// each takes 400 ms, an executor runs 8 jobs at once, and there is always a backlog.
func BenchmarkScaling(b *testing.B) {
	const concurrency, latency, window = 8, 400 * time.Millisecond, 15 * time.Second
	var paid atomic.Int64
	shop := reintest.NewShop(b, func(_ reintest.Payment, pay func()) int {
		time.Sleep(latency)
		pay()
		paid.Add(1)
		return http.StatusCreated
	})
	opts := refunds(b, shop, 1)
	opts.Servers, opts.Partitions = 3, 16
	opts.Args = map[event.Service][]string{event.Executor: {"--concurrency", strconv.Itoa(concurrency)}}
	c := reintest.StartCluster(b, opts)
	alice := c.Admin().Grant("acme", "alice")
	var orders atomic.Int64
	rate := func() float64 {
		c.AwaitReady()
		var customers sync.WaitGroup
		defer customers.Wait()
		var stop atomic.Bool
		defer stop.Store(true)
		warm := paid.Load() + 200
		for range 200 {
			customers.Go(func() {
				for !stop.Load() {
					view, err := alice.Submit(b.Context(), reintest.Refund(fmt.Sprint("alice.", orders.Add(1)), 10))
					if err == nil {
						view, err = alice.Task(b.Context(), view.ID, reintest.Patience)
					}
					if err != nil || view.Status != event.Completed {
						b.Errorf("a refund did not complete: %v, %+v", err, view)
						return
					}
				}
			})
		}
		reintest.Eventually(b, "the backlog has formed", func() bool { return paid.Load() >= warm })
		before := paid.Load()
		time.Sleep(window)
		return float64(paid.Load()-before) / window.Seconds()
	}
	for b.Loop() {
		one := rate()
		more := []*reintest.Replica{c.Add(event.Executor), c.Add(event.Executor)}
		three := rate()
		for _, r := range more {
			r.Stop()
		}
		b.ReportMetric(one, "one-refunds/s")
		b.ReportMetric(three, "three-refunds/s")
		b.ReportMetric(three/one, "times")
	}
	b.ReportMetric(0, "ns/op")
}
