package schemas

import (
	"slices"
	"testing"

	"github.com/rein-harness/rein/internal/event"
)

func TestOpenAPIListsEveryEventOfATask(t *testing.T) {
	var document struct {
		Components struct {
			Schemas map[string]struct {
				OneOf []map[string]string `yaml:"oneOf"`
			}
		}
	}
	if err := Read("openapi.yaml", &document); err != nil {
		t.Fatal(err)
	}
	for _, payload := range event.Payloads() {
		kind := payload.Type()
		listed := slices.ContainsFunc(document.Components.Schemas["Event"].OneOf, func(s map[string]string) bool { return s["$ref"] == "events/"+string(kind)+".json" })
		if ofTask := !slices.Contains([]event.Type{event.InputRefused, event.Checkpointed, event.WireTripped, event.WireReset}, kind); listed != ofTask {
			t.Errorf("components.schemas.Event lists %s: %t, want %t", kind, listed, ofTask)
		}
	}
}
