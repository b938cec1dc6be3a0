// Package schemas holds the JSON Schemas of the events in Rein's log, and checks events against them.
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
)

// Events holds events/TYPE.json for each type of event, and events/definitions.json, which they share.
//
//go:embed events/*.json
var Events embed.FS

// base only lets the files refer to each other. Nothing is fetched.
const base = "rein:///"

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
	files, err := fs.Glob(Events, "events/*.json")
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	for _, file := range files {
		if err := add(compiler, file); err != nil {
			return nil, fmt.Errorf("read %s: %w", file, err)
		}
	}
	byType := map[string]*jsonschema.Schema{}
	for _, file := range files {
		if kind := strings.TrimSuffix(path.Base(file), ".json"); kind != "definitions" {
			if byType[kind], err = compiler.Compile(base + file); err != nil {
				return nil, err
			}
		}
	}
	return byType, nil
})

func add(compiler *jsonschema.Compiler, file string) error {
	content, err := Events.ReadFile(file)
	if err != nil {
		return err
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(content))
	if err != nil {
		return err
	}
	return compiler.AddResource(base+file, document)
}
