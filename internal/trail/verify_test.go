package trail

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/pack"
)

// tamper runs statements as a writer with no key might. Unlike ALTER UPDATE, they can change any column.
func tamper(t *testing.T, s *Store, statements ...string) {
	t.Helper()
	for _, sql := range statements {
		must(t, s.conn.Exec(s.writing(t.Context()), sql))
	}
}

func change(table, replace, where string) []string {
	return []string{
		"CREATE OR REPLACE TABLE rein.spare AS rein." + table,
		"INSERT INTO rein.spare SELECT * REPLACE (" + replace + ") FROM (SELECT * FROM rein." + table + " WHERE " + where + ")",
		"ALTER TABLE rein." + table + " DELETE WHERE " + where,
		"INSERT INTO rein." + table + " SELECT * FROM rein.spare",
	}
}

func (p *Proof) names(part string) bool {
	return !p.OK && slices.ContainsFunc(p.Faults, func(f Fault) bool { return strings.Contains(f.String(), part) })
}

func whollyVerifies(t *testing.T, j *journal) *Proof {
	t.Helper()
	p := j.verify()
	if !p.OK {
		t.Fatalf("the trail does not verify: %v", p.Faults)
	}
	return p
}

// Each column is changed in another row, and each of those rows must be named.
func TestAChangeToAnyColumnIsNamed(t *testing.T) {
	for _, table := range []string{"events", "packs"} {
		j := newJournal(t)
		for n := range 80 {
			j.add(scope("t1"), fmt.Sprint("a", n), echo(n)[0])
		}
		s := j.store()
		must(t, s.Insert(t.Context(), "log", j.commits))
		whollyVerifies(t, j)
		columns, err := Query(t.Context(), server.ReaderDSN(), "DESCRIBE "+table)
		must(t, err)
		var replace []string
		for i, column := range columns.Rows {
			name, kind := column[0].(string), column[1].(string)
			other := name + " + 1000"
			switch {
			case kind == "UInt8":
				other = "2"
			case strings.HasPrefix(kind, "Fixed"):
				other = "reverse(" + name + ")"
			case strings.HasPrefix(kind, "Array"):
				other = "['evt_other']"
			case strings.Contains(kind, "String"):
				other = "concat(" + name + ", ' ')"
			}
			replace = append(replace, fmt.Sprintf("if(was.seq = %d, CAST(%s, '%s'), was.%s) AS %[4]s", 2*i+2, strings.ReplaceAll(other, name, "was."+name), strings.ReplaceAll(kind, "'", `\'`), name))
		}
		tamper(t, s, "CREATE TABLE rein.spare AS rein."+table, "INSERT INTO rein.spare SELECT "+strings.Join(replace, ", ")+" FROM rein."+table+" AS was",
			"TRUNCATE TABLE rein."+table, "INSERT INTO rein."+table+" SELECT * FROM rein.spare")
		p := j.verify()
		for i, column := range columns.Rows {
			if !p.names(j.commits[2*i+1].Events[0].ID) {
				t.Errorf("a change to %s.%s was not named", table, column[0])
			}
			if id := j.commits[2*i].Events[0].ID; p.names(id) {
				t.Errorf("%s was named, and is as it was", id)
			}
		}
	}
}

func TestEachKindOfTamperingIsNamed(t *testing.T) {
	j := shop(t)
	id := j.commits[3].Events[0].ID
	remove := func(where string) []string {
		return []string{"ALTER TABLE rein.events DELETE WHERE " + where, "ALTER TABLE rein.packs DELETE WHERE " + where}
	}
	add := func(replace string) []string {
		return []string{"INSERT INTO rein.events SELECT * REPLACE ('evt_forged' AS id, " + replace + ") FROM (SELECT * FROM rein.events WHERE seq = 4)"}
	}
	s := j.store()
	must(t, s.Insert(t.Context(), "log", j.commits))
	tables := []string{"events", "packs", "payloads", "removals"}
	for _, table := range tables {
		tamper(t, s, "CREATE TABLE rein.good_"+table+" AS rein."+table, "INSERT INTO rein.good_"+table+" SELECT * FROM rein."+table)
	}
	for name, c := range map[string]struct {
		statements []string
		want       string
	}{
		"a row deleted":        {remove("seq = 4")[:1], "removed event " + id},
		"a pack deleted":       {remove("seq = 4"), "removed pack (partition 0, seq 16): the executor's packs number 1 to 1"},
		"the tail deleted":     {remove("seq > 38"), "NATS has the chain end here"},
		"everything deleted":   {remove("1"), "the gatekeeper's packs number 1 to"},
		"a row added":          {add("1 AS position"), "added event evt_forged"},
		"one at a taken place": {add("'x' AS tenant"), "added event evt_forged"},
		"one past the end":     {add("999 AS seq"), "added event evt_forged"},
		"one in another log":   {add("'x' AS log"), "added event evt_forged"},
		"the log copied": {[]string{
			"INSERT INTO rein.events SELECT * REPLACE ('x' AS log) FROM rein.events", "INSERT INTO rein.packs SELECT * REPLACE ('x' AS log) FROM rein.packs",
		}, "one is a copy"},
		"a payload blanked":   {change("events", "'' AS data, '' AS salt", "seq = 4"), "changed event " + id},
		"a feigned erasure":   {change("events", "'{}' AS data, 'erased' AS salt, 2 AS redaction", "seq = 4"), "changed event " + id},
		"a result changed":    {[]string{"ALTER TABLE rein.payloads UPDATE body = 'x' WHERE 1"}, "changed payload " + large().Stored.SHA256},
		"a result deleted":    {[]string{"TRUNCATE TABLE rein.payloads"}, "removed payload"},
		"a result added":      {[]string{"INSERT INTO rein.payloads SELECT * REPLACE ('task_1' AS task_id) FROM rein.payloads"}, "added payload"},
		"a feigned retention": {[]string{`INSERT INTO rein.removals VALUES ('r', '{"id":"r","kind":"retention","log":"log","through":9}', '')`}, "changed removal r"},
	} {
		tamper(t, s, c.statements...)
		if p := j.verify(); !p.names(c.want) {
			t.Errorf("%s: want %q, got %v", name, c.want, p.Faults)
		}
		for _, table := range tables {
			if strings.Contains(strings.Join(c.statements, " "), "rein."+table) {
				tamper(t, s, "TRUNCATE TABLE rein."+table, "INSERT INTO rein."+table+" SELECT * FROM rein.good_"+table)
			}
		}
	}
	whollyVerifies(t, j)
	j.verifier = newJournal(t).verifier
	if p := j.verify(); !p.names("not certified by this installation's root key") {
		t.Errorf("with another root: %v", p.Faults)
	}
}

func TestLagCopiesAndRotationAreNoFaults(t *testing.T) {
	j := shop(t)
	for _, service := range event.Writers {
		j.signers[service] = keys.Certify(j.root, service, 2)
	}
	j.add(scope("t1"), "a", echo(1)...)
	mark, heads := uint64(len(j.commits)), maps.Clone(j.chain)
	j.add(scope("t1"), "b", echo(2)...)
	s := j.store()
	must(t, s.Insert(t.Context(), "log", j.commits[:mark+2]))
	// The last insert is half done, and the rest has not begun.
	tamper(t, s, fmt.Sprint("ALTER TABLE rein.packs DELETE WHERE seq > ", mark),
		"INSERT INTO rein.events SELECT * FROM rein.events", "INSERT INTO rein.packs SELECT * FROM rein.packs")
	p := j.verifyAt(pack.Reach{Audited: mark, Chain: heads, Last: mark + 4})
	same(t, "the proof", []any{p.Faults, p.Events, p.Packs, p.Behind}, fmt.Sprint([]any{[]Fault{}, mark, mark, []int{0}}))
}

// Verifying sorts the whole trail, which must spill to the engine's disk and not fill its memory.
func TestTheEngineSortsOnDisk(t *testing.T) {
	expectRow(t, "SELECT getSetting('max_bytes_before_external_sort') > 0", "1")
	var last uint64
	must(t, open(t).conn.QueryRow(t.Context(), `SELECT number FROM numbers(300000) ORDER BY bitNot(number) LIMIT 1 OFFSET 299990
SETTINGS max_bytes_before_external_sort = 100000`).Scan(&last))
	same(t, "the row", last, "9")
}
