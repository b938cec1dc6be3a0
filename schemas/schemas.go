// Package schemas holds the schemas of the events in Rein's log and the descriptions of its two edges,
// and checks values against them.
package schemas

import (
	"bytes"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

// files holds events/TYPE.json for each type of event, events/definitions.json, which they share, and the two descriptions.
//
//go:embed events/*.json openapi.yaml asyncapi.yaml
var files embed.FS

// base only lets the files refer to each other. Nothing is fetched.
const base = "rein:///"

// Read decodes one of the files. YAML reads JSON too.
func Read(file string, into any) error {
	content, err := files.ReadFile(file)
	if err != nil {
		return err
	}
	return yaml.Unmarshal(content, into)
}

type loader struct{}

func (loader) Load(url string) (document any, err error) {
	err = Read(strings.TrimPrefix(url, base), &document)
	return document, err
}

var (
	compiling sync.Mutex
	compiler  = sync.OnceValue(func() *jsonschema.Compiler {
		c := jsonschema.NewCompiler()
		c.AssertFormat()
		c.UseLoader(loader{})
		return c
	})
)

func compile(location string) (*jsonschema.Schema, error) {
	compiling.Lock()
	defer compiling.Unlock()
	return compiler().Compile(base + location)
}

// Validate checks JSON against the schema at a place such as openapi.yaml#/components/schemas/Task.
// The error can quote the values.
func Validate(location string, encoded []byte) error {
	schema, err := compile(location)
	if err != nil {
		return err
	}
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
	if err != nil {
		return fmt.Errorf("it is not JSON: %w", err)
	}
	return schema.Validate(instance)
}

// ValidateEvent checks one event of the log, in the structured JSON format, against the schema of its type.
// The error can quote the event's values.
func ValidateEvent(encoded []byte) error {
	byType, err := compiled()
	if err != nil {
		return err
	}
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
	if err != nil {
		return fmt.Errorf("the event is not JSON: %w", err)
	}
	attributes, _ := instance.(map[string]any)
	kind, _ := attributes["type"].(string)
	schema, ok := byType[kind]
	if !ok {
		return fmt.Errorf("there is no schema for events of type %q", kind)
	}
	return schema.Validate(instance)
}

var compiled = sync.OnceValues(func() (map[string]*jsonschema.Schema, error) {
	events, err := fs.Glob(files, "events/rein.*.json")
	if err != nil {
		return nil, err
	}
	byType := map[string]*jsonschema.Schema{}
	for _, file := range events {
		if byType[strings.TrimSuffix(path.Base(file), ".json")], err = compile(file); err != nil {
			return nil, err
		}
	}
	return byType, nil
})
