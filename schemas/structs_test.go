package schemas

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/rein-harness/rein/internal/event"
)

func schemasByType(t *testing.T) map[string]*jsonschema.Schema {
	t.Helper()
	byType, err := compiled()
	if err != nil {
		t.Fatal(err)
	}
	return byType
}

func TestSchemasMatchTheStructs(t *testing.T) {
	byType, known := schemasByType(t), map[string]bool{}
	for _, data := range event.Payloads() {
		kind, typ := string(data.Type()), reflect.TypeOf(data).Elem()
		known[kind] = true
		schema := byType[kind]
		if schema == nil {
			t.Errorf("copy another event's schema to schemas/events/%s.json, change its title, description, type and source, and give it \"data\": %s", kind, suggest(typ))
			continue
		}
		if schema.Description == "" {
			t.Errorf("%s: add a description", where(schema))
		}
		compare(t, schema.Properties["data"], typ)
	}
	for kind := range byType {
		if !known[kind] {
			t.Errorf("remove schemas/events/%s.json: internal/event has no such type", kind)
		}
	}
	compare(t, byType[string(event.TaskAdmitted)].Ref, reflect.TypeFor[event.Event]())
}

// member is a field as it is encoded.
type member struct {
	name     string
	index    []int
	typ      reflect.Type
	optional bool
}

func members(typ reflect.Type) (all []member) {
	for _, field := range reflect.VisibleFields(typ) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "-" || !field.IsExported() || field.Anonymous && name == "" {
			continue
		}
		if name == "" {
			name = field.Name
		}
		all = append(all, member{name, field.Index, field.Type, strings.Contains(options, "omit")})
	}
	return all
}

// jsonType is empty for a field that holds any JSON.
func jsonType(typ reflect.Type) string {
	switch zero := reflect.Zero(typ); {
	case typ == reflect.TypeFor[event.JSON]():
		return ""
	case typ == reflect.TypeFor[time.Time](), typ.Kind() == reflect.String:
		return "string"
	case typ.Kind() == reflect.Pointer:
		return jsonType(typ.Elem())
	case typ.Kind() == reflect.Bool:
		return "boolean"
	case zero.CanInt(), zero.CanUint():
		return "integer"
	case zero.CanFloat():
		return "number"
	case typ.Kind() == reflect.Slice:
		return "array"
	}
	return "object"
}

func resolve(schema *jsonschema.Schema) *jsonschema.Schema {
	for schema.Ref != nil {
		schema = schema.Ref
	}
	return schema
}

func where(schema *jsonschema.Schema) string {
	return "schemas/" + strings.TrimPrefix(schema.Location, base)
}

func compare(t *testing.T, schema *jsonschema.Schema, typ reflect.Type) {
	t.Helper()
	schema = resolve(schema)
	want, got := jsonType(typ), ""
	if schema.Types != nil {
		got = strings.Join(schema.Types.ToStrings(), ",")
	}
	switch {
	case want == "":
	case got != want || want == "array" && schema.Items2020 == nil:
		t.Errorf("%s: for %s, write %s", where(schema), typ, suggest(typ))
	case typ.Kind() == reflect.Pointer:
		compare(t, schema, typ.Elem())
	case want == "array":
		compare(t, schema.Items2020, typ.Elem())
	case want == "object" && typ.Kind() == reflect.Struct:
		compareObject(t, schema, typ)
	}
}

func compareObject(t *testing.T, schema *jsonschema.Schema, typ reflect.Type) {
	t.Helper()
	at, fields := where(schema), members(typ)
	if schema.AdditionalProperties != false {
		t.Errorf(`%s: add "additionalProperties": false`, at)
	}
	for _, m := range fields {
		// An event has its salt from when it is sealed.
		needed := !m.optional || typ == reflect.TypeFor[event.Event]() && m.name == "salt"
		if required := slices.Contains(schema.Required, m.name); needed && !required {
			t.Errorf(`%s: add %q to "required"`, at, m.name)
		} else if required && !needed {
			t.Errorf(`%s: remove %q from "required", since %s can omit it`, at, m.name, typ)
		}
		property := schema.Properties[m.name]
		if property == nil {
			t.Errorf(`%s: add to "properties": %q: %s`, at, m.name, suggest(m.typ))
			continue
		}
		if property.Description == "" {
			t.Errorf("%s: add a description", where(property))
		}
		compare(t, property, m.typ)
	}
	for name := range schema.Properties {
		if !slices.ContainsFunc(fields, func(m member) bool { return m.name == name }) {
			t.Errorf(`%s: remove %q from "properties" and "required", since %s has no such field`, at, name, typ)
		}
	}
}

// suggest writes a schema for typ, with its descriptions left to fill in.
func suggest(typ reflect.Type) string {
	kind, rest := jsonType(typ), ""
	switch {
	case kind == "":
		return `{"description": ""}`
	case typ.Kind() == reflect.Pointer:
		return suggest(typ.Elem())
	case typ == reflect.TypeFor[time.Time]():
		rest = `, "format": "date-time"`
	case kind == "array":
		rest = `, "items": ` + suggest(typ.Elem())
	case typ.Kind() == reflect.Struct:
		var properties, required []string
		for _, m := range members(typ) {
			properties = append(properties, fmt.Sprintf("%q: %s", m.name, suggest(m.typ)))
			if !m.optional {
				required = append(required, fmt.Sprintf("%q", m.name))
			}
		}
		rest = fmt.Sprintf(`, "properties": {%s}, "required": [%s], "additionalProperties": false`, strings.Join(properties, ", "), strings.Join(required, ", "))
	}
	return fmt.Sprintf(`{"description": "", "type": %q%s}`, kind, rest)
}
