package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rein-harness/rein/internal/api"
)

// MaxBytes is the largest manifest.
const MaxBytes = 1 << 20

var tooLarge = fmt.Sprintf("the manifest is larger than %d MiB", MaxBytes>>20)

// Read loads a manifest as UTF-8 with LF line ends, so that its version does not depend on the
// editor that saved it.
func Read(path string) (Bundle, error) {
	f, err := os.Open(path) //nolint:gosec // the user names their own manifest
	if err != nil {
		return Bundle{}, err
	}
	defer func() { _ = f.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), MaxBytes+1))
	if err != nil {
		return Bundle{}, err
	}
	name := filepath.Base(path)
	if len(text) > MaxBytes {
		return Bundle{}, Errors{{name, 1, tooLarge}}
	}
	return Bundle{File: name, Text: lineEnds.Replace(string(text))}, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Version is a short hash of all but the file's name and place.
func (b Bundle) Version() string {
	b.File, b.Place = "", api.Place{}
	encoded, _ := json.Marshal(b, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // Compile refuses what is not text
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}
