package trail

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/pack"
)

// The values of an event's redaction.
const (
	whole uint8 = iota
	cutByLevel
	erased
)

var redactionMarks = map[uint8]string{cutByLevel: event.CutByLevel, erased: event.Erased}

// vouch returns the auditor's certificate and its signature of a digest.
func vouch(signer keys.Signer, digest event.Hash) string {
	return signer.Certificate + " " + base64.RawURLEncoding.EncodeToString(signer.Sign(digest))
}

// vouched checks what vouch returned.
func vouched(v *keys.Verifier, signed string, digest event.Hash) bool {
	certificate, encoded, _ := strings.Cut(signed, " ")
	signature, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	if err == nil {
		_, err = v.Verify(event.Auditor, certificate, digest, signature)
	}
	return err == nil
}

// redact puts less in the place of the row's payload. The salt goes too, so that no guess at the rest can be checked.
func (r *eventRow) redact(data event.Data, raw event.JSON, redaction uint8) {
	r.Event = new(*r.Event)
	r.Data, r.Raw, r.Salt, r.redaction, r.seal = data, raw, redactionMarks[redaction], redaction, ""
}

// sealed is what a seal covers: the event as it was written, what is left of it, and the erasure that did that, if any.
func (r *eventRow) sealed(erasure string) event.Hash {
	return sha256.Sum256(fmt.Appendf(nil, "rein redaction\x00%x %d %q %q %q %s", r.Hash(r.payloadHash), r.redaction, erasure, r.Salt, r.Problem, r.Raw))
}

func (r *eventRow) sign(signer keys.Signer, erasure string) {
	r.seal = erasure + ":" + vouch(signer, r.sealed(erasure))
}

// checkPayload says what is wrong with the row's payload, given the ids of the recorded erasures.
func (r *eventRow) checkPayload(v *keys.Verifier, erasures map[string]bool) error {
	erasure, signed, _ := strings.Cut(r.seal, ":")
	switch {
	case r.redaction == whole && r.seal == "" && r.PayloadHash() == r.payloadHash:
		return nil
	case r.redaction == whole && r.seal == "":
		return errors.New("its data or salt is not what was signed")
	case !vouched(v, signed, r.sealed(erasure)):
		return errors.New("its data is not whole, and the auditor's seal does not vouch for what is left")
	case r.redaction == erased && !erasures[erasure]:
		return fmt.Errorf("its data was erased, and the record of that erasure, %.40q, is gone", erasure)
	}
	return nil
}

// The kinds of removal.
const (
	erasure   = "erasure"
	retention = "retention"
)

// removal is the signed record of something that the auditor took out of the trail. It is stored first.
type removal struct {
	ID   string    `json:"id"`
	Kind string    `json:"kind"`
	Time time.Time `json:"time"`

	// An erasure says whose payloads went, and who asked.
	Tenant string `json:"tenant,omitempty"`
	User   string `json:"user,omitempty"`
	By     string `json:"by,omitempty"`

	// Retention drops a partition's packs through a sequence, all older than Before. The chain goes on from Chain.
	Log       string     `json:"log,omitempty"`
	Partition int        `json:"partition,omitzero"`
	Through   uint64     `json:"through,omitzero"`
	Before    time.Time  `json:"before,omitzero"`
	Chain     pack.Chain `json:"chain,omitempty"`
}

func removalDigest(record string) event.Hash {
	return sha256.Sum256([]byte("rein removal\x00" + record))
}

func (s *Store) record(ctx context.Context, r *removal) error {
	r.ID, r.Time = event.NewID("rem_"), time.Now().UTC()
	record, err := event.Marshal(r)
	if err != nil {
		return err
	}
	return s.conn.Exec(s.writing(ctx), "INSERT INTO rein.removals (id, record, signature) VALUES (?, ?, ?)",
		r.ID, string(record), vouch(s.Signer, removalDigest(string(record))))
}

// removals is what the signed records allow to be missing.
type removals struct {
	erasures map[string]bool
	// cuts holds each stream's latest retention.
	cuts map[stream]removal
	// forged lists the ids of rows that the auditor did not sign.
	forged []string
	rows   int
}

func (s *Store) removals(ctx context.Context, v *keys.Verifier) (removals, error) {
	all := removals{erasures: map[string]bool{}, cuts: map[stream]removal{}}
	err := s.each(ctx, func(from driver.Rows) error {
		var id, record, signature string
		if err := from.Scan(&id, &record, &signature); err != nil {
			return err
		}
		var r removal
		switch all.rows++; {
		case !vouched(v, signature, removalDigest(record)) || json.Unmarshal([]byte(record), &r) != nil || r.ID != id:
			all.forged = append(all.forged, id)
		case r.Kind == erasure:
			all.erasures[id] = true
		case r.Through > all.cuts[stream{r.Log, r.Partition}].Through:
			all.cuts[stream{r.Log, r.Partition}] = r
		}
		return nil
	}, "SELECT DISTINCT id, record, signature FROM rein.removals")
	return all, err
}

// expired reports whether retention has passed a place.
func (r removals) expired(at spot) bool {
	cut, ok := r.cuts[at.stream]
	return ok && at.seq <= cut.Through
}

// ends returns the place of each stream's last pack. All that comes before it is stored.
func (s *Store) ends(ctx context.Context) (ends []spot, err error) {
	err = s.each(ctx, func(from driver.Rows) error {
		end, err := scanSpot(from)
		ends = append(ends, end)
		return err
	}, "SELECT log, partition, max(seq) FROM rein.packs GROUP BY log, partition")
	return ends, err
}

// scanSpot reads a row that starts with a place.
func scanSpot(from driver.Rows, rest ...any) (at spot, err error) {
	var partition uint16
	err = from.Scan(append([]any{&at.log, &partition, &at.seq}, rest...)...)
	at.partition = int(partition)
	return at, err
}

// filter is a condition on rows, with its arguments.
type filter struct {
	sql  string
	args []any
}

// through passes the rows at or before any of the places.
func through(ends ...spot) filter {
	f := filter{sql: "(0" + strings.Repeat(" OR log = ? AND partition = ? AND seq <= ?", len(ends)) + ")"}
	for _, end := range ends {
		f.args = append(f.args, end.log, end.partition, end.seq)
	}
	return f
}

func (f filter) and(sql string, args ...any) filter {
	return filter{f.sql + " AND " + sql, append(f.args[:len(f.args):len(f.args)], args...)}
}

// remove deletes rows from the disk, and not only from sight as a lightweight DELETE would.
func (s *Store) remove(ctx context.Context, table string, f filter) error {
	return s.conn.Exec(s.writing(ctx), "ALTER TABLE rein."+table+" DELETE WHERE "+f.sql, f.args...)
}
