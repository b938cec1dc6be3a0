package reintest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The folders of the programs that `make tools` installs, from the root.
var toolFolders = []string{".venv/bin", "node_modules/.bin"}

// Tool returns the path of a program that `make tools` installs, such as python, pytest or tsc.
func Tool(t testing.TB, name string) string {
	t.Helper()
	for _, folder := range toolFolders {
		path := filepath.Join(Root(), folder, name)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not installed: run `make tools`", name)
	return ""
}

// ToolPath returns a value for PATH that has those programs first.
func ToolPath(t testing.TB) string {
	t.Helper()
	folders := []string{filepath.Dir(Tool(t, "python")), filepath.Dir(Tool(t, "tsc")), os.Getenv("PATH")}
	return strings.Join(folders, string(os.PathListSeparator))
}

// LastingDir returns a new folder that is removed once Main's tests have all run.
func LastingDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "rein-test")
	Must(t, err)
	common.Lock()
	defer common.Unlock()
	lasting{t}.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
