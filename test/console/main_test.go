// Package console tests the web console of the built binary, in a real browser.
package console

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

func TestMain(m *testing.M) { reintest.Main(m) }

type object = map[string]any

// needBrowser skips a test where there is no browser, except in CI.
func needBrowser(t testing.TB) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatal("CI must have chromium on PATH")
	}
	t.Skip("skipped: chromium is not on PATH")
	return ""
}

// browse runs a script of the folder scenes, which reads given from its argument. It returns what the script prints.
func browse(t testing.TB, scene string, given object) string {
	t.Helper()
	encoded, err := event.Marshal(given)
	reintest.Must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 3*reintest.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "node", filepath.Join("scenes", scene+".mjs"), string(encoded))
	cmd.Env = append(os.Environ(), "CHROMIUM="+needBrowser(t))
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", scene, err, out)
	}
	return string(out)
}

var linkPattern = regexp.MustCompile(`http://\S+/console/#/link/\S+`)

// link returns what `rein console` prints for a client.
func link(t testing.TB, c *reintest.Client) string {
	t.Helper()
	p := reintest.Start(t, nil, reintest.Binary, "console", "--server", c.URL, "--token", c.Token)
	if p.Wait() != 0 || !linkPattern.MatchString(p.Output()) {
		t.Fatalf("rein console printed %q", p.Output())
	}
	return strings.TrimSpace(p.Output())
}
