package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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

// Version is a short hash of the text and the model.
func (b Bundle) Version() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(b.Model), b.Model, b.Text))
	return hex.EncodeToString(sum[:8])
}
