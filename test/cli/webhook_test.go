package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rein-harness/rein/internal/reintest"
)

func TestRunSendsItsTicketBeforeItStopsItsSystem(t *testing.T) {
	t.Parallel()
	notices := make(chan string, 16)
	var tried atomic.Bool
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A first try could win the race with the shutdown by luck.
		if !tried.Swap(true) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		body, _ := io.ReadAll(r.Body)
		notices <- string(body)
	}))
	defer hook.Close()
	// The script has no second turn, so the task escalates.
	file := reintest.File(t, "harness.yaml", `
name: brief
model: {provider: script, turns: [{calls: [{tool: none}]}]}
webhook: {url: "${HOOK_URL}", secret: "${HOOK_SECRET}"}
`)
	run := reintest.Start(t, []string{"HOOK_URL=" + hook.URL, "HOOK_SECRET=made-up"}, reintest.Binary, "run", "--data", t.TempDir(), "-f", file, "Hello.")
	if code := run.Wait(); code != 1 || len(notices) == 0 || !strings.Contains(<-notices, "rein.task.escalated.v1") {
		t.Errorf("rein run exited with %d, and must exit with 1 after sending its ticket", code)
	}
}
