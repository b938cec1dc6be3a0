package gateway

import (
	"strings"
	"testing"

	"github.com/rein-harness/rein/schemas"
)

// test/e2e proves the converse, by using every documented operation.
func TestEveryRouteIsDocumented(t *testing.T) {
	var document struct {
		Paths map[string]map[string]any `yaml:"paths"`
	}
	if err := schemas.Read("openapi.yaml", &document); err != nil {
		t.Fatal(err)
	}
	for _, r := range append(new(Gateway).routes(), route{method: "POST", path: inboundPath}) {
		if document.Paths[r.path][strings.ToLower(r.method)] == nil {
			t.Errorf("schemas/openapi.yaml lacks %s %s", r.method, r.path)
		}
	}
}
