package manifest

import (
	"errors"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

var update = flag.Bool("update", false, "rewrite the expected messages")

func TestErrors(t *testing.T) {
	const path = "testdata/errors.txtar"
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{}
	for _, f := range archive.Files {
		want[f.Name] = string(f.Data)
	}
	rewritten := &txtar.Archive{Comment: archive.Comment}
	for _, f := range archive.Files {
		name, isManifest := strings.CutSuffix(f.Name, ".yaml")
		if !isManifest {
			continue
		}
		var problems Errors
		if _, err := Compile(Bundle{File: f.Name, Text: string(f.Data)}); !errors.As(err, &problems) {
			t.Fatalf("%s gave %v", f.Name, err)
		}
		got := problems.Error() + "\n"
		if got != want[name+".errors"] && !*update {
			t.Errorf("got:\n%swant:\n%s", got, want[name+".errors"])
		}
		rewritten.Files = append(rewritten.Files, f, txtar.File{Name: name + ".errors", Data: []byte(got)})
	}
	if *update {
		if err := os.WriteFile(path, txtar.Format(rewritten), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestErrorsOfTextThatNoFixtureHolds(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\ninstructions: caf\xe9":                      "manifest:2: the text is not UTF-8; save the file as UTF-8",
		"name: a\n#" + strings.Repeat("x", MaxBytes):          "manifest:1: the manifest is larger than 1 MiB",
		"name: a\nrules: [" + strings.Repeat("1,", 500) + "]": "manifest:2: too many problems; the rest are not shown",
	} {
		if _, err := Compile(Bundle{Text: text}); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %.200v, want %s", err, want)
		}
	}
}
