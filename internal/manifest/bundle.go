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
	text, whole, err := ReadText(f, MaxBytes)
	if err != nil {
		return Bundle{}, err
	}
	name := filepath.Base(path)
	if !whole {
		return Bundle{}, Errors{{name, 1, tooLarge}}
	}
	return Bundle{File: name, Text: text}, nil
}

// ReadText reads UTF-8, or UTF-16 after a byte-order mark, and gives UTF-8 with LF line ends.
// whole is false for text that is longer than limit.
func ReadText(r io.Reader, limit int) (text string, whole bool, err error) {
	decoded, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	return lineEnds.Replace(string(decoded)), len(decoded) <= limit, err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Version is a short hash of all but the file's name and place.
func (b Bundle) Version() string {
	b.File, b.Place = "", api.Place{}
	encoded, _ := json.Marshal(b, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // Compile refuses what is not text
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}
