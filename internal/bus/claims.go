package bus

import (
	"context"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/task"
)

// Claimant is the action behind a claim in the ledger.
type Claimant struct {
	event.Key
	Partition int    `json:"partition"`
	Action    string `json:"action"`
	// Allowed is the place of its allow in the log.
	Allowed uint64 `json:"allowed"`
}

func claimSubject(partition string) string { return "rein.claim." + partition }

// Closed asks the executor that owns a claimant's partition whether the action has closed.
// Closing is final, so even a stale owner's yes is true.
func (c *Conn) Closed(ctx context.Context, who Claimant) (closed bool, err error) {
	err = c.ask(ctx, claimSubject(strconv.Itoa(who.Partition)), who, &closed)
	return closed, err
}

// AnswerForClaims answers Closed for this partition, until ctx ends.
func (s *Shard) AnswerForClaims(ctx context.Context) error {
	return s.conn.answer(ctx, claimSubject(strconv.Itoa(s.partition)), "", 64, func(body []byte) any {
		var who Claimant
		closed := json.Unmarshal(body, &who) == nil
		s.Read(func(p *task.Partition) {
			t := p.Tasks[who.Key]
			closed = closed && s.f.seq >= who.Allowed && (t == nil || t.Action(who.Action) == nil)
		})
		return closed
	})
}
