package manifest

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/rein-harness/rein/internal/expr"
)

const (
	editorSchema = "../../schemas/manifest.schema.json"
	reference    = "../../docs/manifest.md"
)

// sections gives each section its name in the schema's $defs.
var sections = map[string]section{
	"": agentKeys, "model": modelKeys, "price": priceKeys, "turn": turnKeys, "call": callKeys,
	"turn_policy": policyKeys, "tools": toolsKeys, "tool": toolKeys, "lookup": lookupKeys,
	"reconcile": reconcileKeys, "check": checkKeys, "http": httpKeys, "rate": rateKeys,
	"concurrency": concurrencyKeys, "rule": ruleKeys, "answer": answerKeys, "limit": limitKeys, "webhook": webhookKeys,
	"scope": scopeKeys, "gate": gateKeys, "sandbox": sandboxKeys, "observability": observabilityKeys, "server": serverKeys,
	"inbound": inboundKeys, "reply": replyKeys,
	"trip_wires": wiresKeys, "tool_breaker": breakerKeys, "write_surge": surgeKeys, "task_cost": costKeys, "task_time": timeKeys, "pass_rate": passRateKeys, "query": queryKeys,
}

func TestTheSchemaHasTheLoadersKeys(t *testing.T) {
	type schema struct {
		Description string            `json:"description"`
		Properties  map[string]schema `json:"properties"`
		Defs        map[string]schema `json:"$defs"`
	}
	var root schema
	if err := json.Unmarshal([]byte(read(t, editorSchema).Text), &root); err != nil {
		t.Fatal(err)
	}
	root.Defs[""] = root
	described := map[string][]string{}
	for name, def := range root.Defs {
		if def.Properties != nil {
			described[name] = slices.Sorted(maps.Keys(def.Properties))
		}
		for key, property := range def.Properties {
			equal(t, name+"."+key+" is described", property.Description != "", true)
		}
	}
	loaded := map[string][]string{}
	for name, s := range sections {
		loaded[name] = slices.Sorted(slices.Values(s.keys))
	}
	equal(t, "keys", described, loaded)
}

func TestTheReferenceNamesEveryKeyAndPrice(t *testing.T) {
	text := read(t, reference).Text
	names := slices.Collect(maps.Keys(listPrices))
	for _, s := range sections {
		names = slices.Concat(names, s.keys, s.unsupported)
	}
	for _, name := range names {
		if !strings.Contains(text, "`"+name+"`") && !strings.Contains(text, name+":") {
			t.Errorf("%s lacks %s", reference, name)
		}
	}
}

func TestExamplesLoadAndMatchTheSchema(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(editorSchema)
	if err != nil {
		t.Fatal(err)
	}
	var bundles []Bundle
	for _, pattern := range []string{"testdata/*.yaml", "../../examples/*/harness.yaml"} {
		paths, err := filepath.Glob(pattern)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range paths {
			bundles = append(bundles, Bundle{File: path, Text: read(t, path).Text})
		}
	}
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(t, reference).Text, -1) {
		if !strings.Contains("\n"+block[1], "\nname:") {
			block[1] += "name: excerpt\n"
		}
		bundles = append(bundles, Bundle{File: reference, Text: block[1]})
	}
	for _, b := range bundles {
		load(t, b)
		c := &compiler{}
		value, err := expr.NewDoc(c.json(c.parse(b.Text))).Value()
		if err == nil {
			err = schema.Validate(value)
		}
		if err != nil {
			t.Errorf("%s: %v", b.File, err)
		}
	}
}
