package chaos

import (
	"errors"
	"sync"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

// row is an event as ClickHouse has it.
type row struct {
	Seq                                          uint64
	ID, Type, Source, Task, Action, Status, Data string
}

// trail returns every event in ClickHouse, in the order of the log.
func (w *world) trail() (all []row) {
	opts, err := clickhouse.ParseDSN(w.ClickHouse.ReaderDSN())
	reintest.Must(w.t, err)
	conn, err := clickhouse.Open(opts)
	reintest.Must(w.t, err)
	defer func() { _ = conn.Close() }()
	rows, err := conn.Query(w.t.Context(), "SELECT seq, id, type, source, task_id, action_id, status, data FROM rein.events FINAL ORDER BY seq, position")
	reintest.Must(w.t, err)
	for rows.Next() {
		var r row
		reintest.Must(w.t, rows.Scan(&r.Seq, &r.ID, &r.Type, &r.Source, &r.Task, &r.Action, &r.Status, &r.Data))
		all = append(all, r)
	}
	reintest.Must(w.t, errors.Join(rows.Err(), rows.Close()))
	return all
}

// rawLog reads the log message by message, with none of Rein's code.
type rawLog struct {
	t      *testing.T
	stream jetstream.Stream
}

func (w *world) openLog() rawLog {
	js, err := jetstream.New(w.ConnectAs(w.t, event.Auditor))
	reintest.Must(w.t, err)
	log := rawLog{t: w.t}
	reintest.Eventually(w.t, "the log answers", func() bool {
		log.stream, err = js.Stream(w.t.Context(), "REIN_LOG")
		return err == nil
	})
	return log
}

func (l rawLog) last() (seq uint64) {
	reintest.Eventually(l.t, "the log answers", func() bool {
		info, err := l.stream.Info(l.t.Context())
		if err == nil {
			seq = info.State.LastSeq
		}
		return err == nil
	})
	return seq
}

// events returns the ids of the events in each message up to a sequence.
func (l rawLog) events(last uint64) map[uint64][]string {
	var mu sync.Mutex
	var readers errgroup.Group
	readers.SetLimit(64)
	ids := map[uint64][]string{}
	for seq := uint64(1); seq <= last; seq++ {
		readers.Go(func() error {
			msg, err := l.stream.GetMsg(l.t.Context(), seq)
			for tries := 0; err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) && tries < 5; tries++ {
				msg, err = l.stream.GetMsg(l.t.Context(), seq)
			}
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				return nil
			} else if err != nil {
				return err
			}
			var batch []struct {
				ID string `json:"id"`
			}
			err = json.Unmarshal(msg.Data, &batch)
			mu.Lock()
			defer mu.Unlock()
			ids[seq] = nil
			for _, e := range batch {
				ids[seq] = append(ids[seq], e.ID)
			}
			return err
		})
	}
	reintest.Must(l.t, readers.Wait())
	if len(ids) == 0 {
		l.t.Fatal("the log is empty")
	}
	return ids
}
