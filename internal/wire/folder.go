package wire

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/api"
)

// ConnectionFile is the file in a data folder that says how to reach its system.
const ConnectionFile = "connection.json"

// DefaultDir is a folder under the user's state directory, outside any workspace.
func DefaultDir() string {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "rein")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".local", "state", "rein")
}

// Announced returns how to reach the system that has a data folder.
func Announced(dir string) (c api.Connection, err error) {
	raw, err := os.ReadFile(filepath.Join(dir, ConnectionFile)) //nolint:gosec // the user's own data folder
	if err != nil {
		return c, err
	}
	err = json.Unmarshal(raw, &c)
	return c, err
}

// Find completes a server's address and a token, of which either may be empty, as the command line
// does: from the environment, and then from a data folder. variable names the address's variable,
// and pick takes it from the folder's file. The folder's token goes only to the folder's server.
func Find(address, token, dir, variable string, pick func(api.Connection) string) (string, string, error) {
	token = strings.TrimSpace(cmp.Or(token, os.Getenv("REIN_TOKEN")))
	if address == "" && dir == "" {
		address = os.Getenv(variable)
	}
	if address == "" {
		c, err := Announced(cmp.Or(dir, os.Getenv("REIN_DATA"), DefaultDir()))
		if err != nil {
			return "", "", fmt.Errorf("found no running Rein: set %s and REIN_TOKEN, or start `rein up`: %w", variable, err)
		}
		return pick(c), cmp.Or(token, c.Token), nil
	}
	if token == "" {
		return "", "", errors.New("a server's address needs a token, or REIN_TOKEN")
	}
	return address, token, nil
}
