package trail

import (
	"fmt"
	"strings"
)

// maxFaults is how many faults a proof lists.
const maxFaults = 1000

// Proof is what came of verifying the trail.
type Proof struct {
	OK bool `json:"ok"`
	// Events, Packs and Payloads count what was checked. A second copy is checked, and not counted.
	Events   uint64 `json:"events"`
	Packs    uint64 `json:"packs"`
	Payloads uint64 `json:"payloads"`
	// Erased and CutByLevel count the events whose payloads are rightly not whole.
	Erased     uint64 `json:"erased"`
	CutByLevel uint64 `json:"cut_by_audit_level"`
	// ExpiredPacks counts those that retention has dropped.
	ExpiredPacks uint64 `json:"expired_packs"`
	// Behind lists the partitions whose latest events the auditor has yet to store.
	Behind []int `json:"behind"`
	// Unanchored lists the logs whose ends were not compared with NATS.
	Unanchored []string `json:"unanchored"`
	FaultCount int      `json:"fault_count"`
	Faults     []Fault  `json:"faults"`
}

// The kinds of fault.
const (
	Changed = "changed"
	Removed = "removed"
	Added   = "added"
)

// Fault is one thing that is not as it was signed.
type Fault struct {
	Kind string `json:"kind"`
	// Of is event, pack, payload or removal. ID is an event's or a removal's id, or a payload's hash.
	Of        string `json:"of"`
	ID        string `json:"id,omitempty"`
	Tenant    string `json:"tenant,omitempty"`
	Task      string `json:"task,omitempty"`
	Log       string `json:"log,omitempty"`
	Partition int    `json:"partition"`
	Seq       uint64 `json:"seq"`
	Detail    string `json:"detail"`
}

func (f Fault) String() string {
	text := strings.TrimSpace(f.Kind + " " + f.Of + " " + f.ID)
	if f.Task != "" {
		text += " of task " + f.Task
	}
	if f.Log != "" {
		text += fmt.Sprintf(" (partition %d, seq %d)", f.Partition, f.Seq)
	}
	return text + ": " + f.Detail
}

func (s spot) fault(kind, of, id, detail string) Fault {
	return Fault{Kind: kind, Of: of, ID: id, Log: s.log, Partition: s.partition, Seq: s.seq, Detail: detail}
}

func (r *eventRow) fault(kind, detail string) Fault {
	f := r.spot.fault(kind, "event", r.ID, detail)
	f.Tenant, f.Task = r.Tenant, r.Task
	return f
}

func (p *Proof) note(f Fault) {
	if p.FaultCount++; len(p.Faults) < maxFaults {
		p.Faults = append(p.Faults, f)
	}
}
