package schemas

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/pack"
)

var now = time.Date(2026, 3, 1, 12, 0, 0, 1000, time.UTC)

// fill sets every field, taking from the schema only the values of enumerations.
func fill(v reflect.Value, schema *jsonschema.Schema) {
	if schema == nil {
		return // TestSchemasMatchTheStructs says what to add
	}
	schema = resolve(schema)
	switch {
	case v.Type() == reflect.TypeFor[event.JSON]():
		v.SetBytes([]byte(`{"amount":10.50}`))
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(now))
	case schema.Enum != nil:
		v.SetString(schema.Enum.Values[0].(string))
	case v.Kind() == reflect.String:
		v.SetString("text")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(2)
	case v.CanFloat():
		v.SetFloat(0.5)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), schema)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), schema.Items2020)
	case v.Kind() == reflect.Struct:
		for _, m := range members(v.Type()) {
			fill(v.FieldByIndex(m.index), schema.Properties[m.name])
		}
	}
}

// samples returns a full event of each type, encoded as the log holds it.
func samples(t *testing.T) map[event.Type][]byte {
	t.Helper()
	scope := event.Scope{Task: "t1", Tenant: "acme", User: "ann", Conversation: "c1", Agent: "refunds", AgentVersion: "9f2c"}
	all := map[event.Type][]byte{}
	for _, data := range event.Payloads() {
		if schema := schemasByType(t)[string(data.Type())]; schema != nil {
			fill(reflect.ValueOf(data).Elem(), schema.Properties["data"])
		}
		for _, by := range event.Writers {
			if encoded, err := pack.Encode(by, []*event.Event{event.New(scope, "a1", now, data)}); err == nil {
				all[data.Type()] = encoded
			}
		}
		if all[data.Type()] == nil {
			t.Fatalf("no service can encode %s", data.Type())
		}
	}
	return all
}

func TestEncodedEventsAreValid(t *testing.T) {
	for kind, encoded := range samples(t) {
		if err := ValidateEvent(encoded); err != nil {
			t.Errorf("%s: %v", kind, err)
		}
		var e cloudevents.Event
		if err := errors.Join(e.UnmarshalJSON(encoded), e.Validate()); err != nil {
			t.Errorf("%s: the CloudEvents SDK says: %v", kind, err)
		}
		if e.Type() != string(kind) || e.Subject() != "t1" || e.Extensions()["tenant"] != "acme" || !e.Time().Equal(now) || e.DataAs(new(map[string]any)) != nil {
			t.Errorf("%s: the CloudEvents SDK read %s", kind, e)
		}
	}
}

func TestEncodedEventsMeetTheCloudEventsSchema(t *testing.T) {
	const file = "../../shared/data/cloudevents/cloudevents.json"
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		t.Skip("the CloudEvents specification's schema is not at " + file)
	}
	schema, err := jsonschema.NewCompiler().Compile(file)
	if err != nil {
		t.Fatal(err)
	}
	for kind, encoded := range samples(t) {
		instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
		if err := errors.Join(err, schema.Validate(instance)); err != nil {
			t.Errorf("%s: %v", kind, err)
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	valid := string(samples(t)[event.ActionDecided])
	for _, c := range []struct{ old, new, want string }{
		{`"decision":"allow"`, `"decision":"maybe"`, "/data/decision"},
		{`"decision":"allow",`, ``, "decision"},
		{`"rule"`, `"rules"`, "rules"},
		{`"tenant"`, `"extra":1,"tenant"`, "extra"},
		{`"actionid":"a1",`, ``, "actionid"},
		{`/rein/gatekeeper`, `/rein/planner`, "/source"},
		{`"time":"2026`, `"time":"x`, "/time"},
		{`decided.v1`, `decided.v9`, "no schema"},
		{valid, `[]`, "no schema"},
		{valid, `{`, "not JSON"},
	} {
		if err := ValidateEvent([]byte(strings.Replace(valid, c.old, c.new, 1))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s for %s: got %v, want %q", c.new, c.old, err, c.want)
		}
	}
}
