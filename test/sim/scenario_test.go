package sim

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"go.yaml.in/yaml/v3"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
)

// scenario is one file of testdata: what it adds to shop.yaml, its world, and the transcript of a calm run.
type scenario struct {
	name, path string
	file       *txtar.Archive
	agent      *manifest.Agent

	Tasks []request
	// Backend lists how each tool's requests fare, in order. See behaviours.
	Backend map[string][]string
	// Reprice cuts every order's total to 100 at that time.
	Reprice time.Duration
	// ReusesIDs has the planner give the actions of different tasks the same ids.
	ReusesIDs bool `yaml:"reuses_ids"`
}

// request is a task: who asks, what the model does, and what people say.
type request struct {
	ID, User, Conversation string
	Partition              int
	At                     time.Duration
	// Turns are "say TEXT", "fail", or calls as "TOOL {ARGS}" joined by " & ". The last one repeats.
	Turns []string
	// Thinks is how long each turn takes.
	Thinks time.Duration
	People []word
	// Ends is the status and stop reason of a calm run. Unlike the transcript, no flag rewrites it.
	Ends string
}

// word is what a person does, some time after there is occasion to.
type word struct {
	As, Do, Args string
	After        time.Duration
	Turns        int
}

func (r request) key() event.Key { return event.Key{Tenant: tenant, Task: r.ID} }

func scenarios(t *testing.T) []*scenario {
	t.Helper()
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatal("no scenarios", err)
	}
	var all []*scenario
	for _, path := range paths {
		all = append(all, load(t, strings.TrimSuffix(filepath.Base(path), ".txtar")))
	}
	return all
}

func load(t *testing.T, name string) *scenario {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
	}
	s := &scenario{name: name, path: filepath.Join("testdata", name+".txtar")}
	var err error
	s.file, err = txtar.ParseFile(s.path)
	must(err)
	world := yaml.NewDecoder(bytes.NewReader(s.section("world").Data))
	world.KnownFields(true)
	must(world.Decode(s))

	shop, err := os.ReadFile("testdata/shop.yaml")
	must(err)
	var base, added map[string]any
	must(yaml.Unmarshal(shop, &base))
	must(yaml.Unmarshal(s.section("manifest").Data, &added))
	text, err := yaml.Marshal(merge(base, added))
	must(err)
	s.agent, err = manifest.Compile(manifest.Bundle{File: "shop.yaml", Text: string(text)})
	must(err)
	return s
}

// section returns a part of the file, which is empty if the file lacks it.
func (s *scenario) section(name string) *txtar.File {
	for i := range s.file.Files {
		if s.file.Files[i].Name == name {
			return &s.file.Files[i]
		}
	}
	return &txtar.File{}
}

func merge(base, added map[string]any) map[string]any {
	for name, value := range added {
		under, both := base[name].(map[string]any)
		if over, ok := value.(map[string]any); ok && both {
			value = merge(under, over)
		}
		base[name] = value
	}
	return base
}
