package task

import (
	"fmt"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
)

func TestNoNumberOfLaterTripsPushesOutOneThatStands(t *testing.T) {
	p, now := NewPartition(), time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	apply := func(tenant string, d event.Data) { p.Apply(event.New(event.Scope{Tenant: tenant}, "", now, d), 1, nil) }
	alert := func(tenant, id string) {
		apply(tenant, &event.Tripped{ID: id, Response: event.Alert, Target: event.Target{Tenant: tenant}})
	}
	freeze := &event.Tripped{ID: "freeze", Response: event.Freeze, Target: event.Target{Tenant: "acme"}}
	apply("acme", freeze)
	alert("other", "theirs")
	for i := range 3 * keptTrips {
		alert("acme", fmt.Sprint(i))
	}
	scope := event.Scope{Tenant: "acme", Task: "t1"}
	p.Apply(event.New(scope, "", now, &event.Admitted{}), 2, nil)

	stored, err := event.Marshal(p.Snapshot())
	var snapshot Snapshot
	if err != nil || json.Unmarshal(stored, &snapshot) != nil {
		t.Fatal("the snapshot cannot be read back", err)
	}
	if p, err = snapshot.Partition(); err != nil {
		t.Fatal(err)
	}
	if halt := p.Tasks[scope.Key()].Halt(); halt == nil || len(p.Trips["acme"]) != keptTrips+1 || len(p.Trips["other"]) != 1 {
		t.Fatalf("the stop is %v, and the tenants have %d and %d trips", halt, len(p.Trips["acme"]), len(p.Trips["other"]))
	}

	apply("other", &event.Reset{ID: freeze.ID})
	if p.Tasks[scope.Key()].Halt() == nil {
		t.Error("a reset in another tenant lifted the freeze")
	}
	apply("acme", &event.Reset{ID: freeze.ID, By: "bob"})
	apply("acme", freeze)
	if p.Tasks[scope.Key()].Halt() != nil || p.Trips.Find("acme", freeze.ID).Reset.By != "bob" {
		t.Error("a late copy of the freeze undid its reset")
	}
}
