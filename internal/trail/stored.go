package trail

import (
	"context"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// place is where an event stands in a log.
type place struct {
	seq      uint64
	position int
}

// stored is what ClickHouse holds of a range of commits. Its zero value holds nothing.
type stored struct {
	packs  map[uint64]bool
	events map[place]bool
	// high is the last sequence with a row, which may lie past the range.
	high uint64
	// between says that another auditor has stored packs since this one last did, before the range.
	between bool
}

// An insert that spans two months is not atomic, so events are looked up one by one and not by pack.
const lookUpStored = `
SELECT max(seq),
       countIf(seq < {first:UInt64}) > 0,
       groupArrayIf(seq, NOT is_event AND seq BETWEEN {first:UInt64} AND {last:UInt64}),
       groupArrayIf(seq, is_event AND seq <= {last:UInt64}),
       groupArrayIf(position, is_event AND seq <= {last:UInt64})
FROM (
    SELECT true AS is_event, seq, position FROM rein.events
    WHERE log = {log:String} AND partition = {partition:UInt16} AND seq >= {first:UInt64}
    UNION ALL
    SELECT false, seq, toUInt32(0) FROM rein.packs
    WHERE log = {log:String} AND partition = {partition:UInt16} AND seq > least({mine:UInt64}, {first:UInt64} - 1)
)`

func (s *Store) lookUp(ctx context.Context, of stream, mine, first, last uint64) (stored, error) {
	var (
		have          = stored{packs: map[uint64]bool{}, events: map[place]bool{}}
		packs, events []uint64
		positions     []uint32
		between       uint8
	)
	err := s.conn.QueryRow(ctx, lookUpStored,
		clickhouse.Named("log", of.log), clickhouse.Named("partition", of.partition),
		clickhouse.Named("mine", mine), clickhouse.Named("first", first), clickhouse.Named("last", last),
	).Scan(&have.high, &between, &packs, &events, &positions)
	if err != nil {
		return stored{}, err
	}
	have.between = between != 0
	for _, seq := range packs {
		have.packs[seq] = true
	}
	for i, seq := range events {
		have.events[place{seq, int(positions[i])}] = true
	}
	return have, nil
}
