// Package monitoring tests what operators watch: metrics through a real Prometheus, and traces through an OTLP receiver.
package monitoring

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

func TestMain(m *testing.M) { reintest.Main(m) }

// call sends a request, with headers as name, value, name, value. The status is 0 if nothing answers.
func call(t *testing.T, method, url, body string, headers ...string) (status int, answer string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	reintest.Must(t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = resp.Body.Close() }()
	raw, err := io.ReadAll(resp.Body)
	reintest.Must(t, err)
	return resp.StatusCode, string(raw)
}

func post(t *testing.T, as *reintest.Client, path, body string, headers ...string) {
	t.Helper()
	if status, answer := call(t, "POST", as.URL+path, body, append(headers, "Authorization", "Bearer "+as.Token)...); status/100 != 2 {
		t.Fatalf("POST %s: %d %s", path, status, answer)
	}
}

// sample returns the value of a series at a process, or -1 if it has none.
func sample(t *testing.T, process, series string) float64 {
	t.Helper()
	_, page := call(t, "GET", process+"/metrics", "")
	_, rest, found := strings.Cut(page, "\n"+series+" ")
	if !found {
		return -1
	}
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	reintest.Must(t, err)
	return value
}

func awaitSample(t *testing.T, process, series string, want float64) {
	t.Helper()
	reintest.Eventually(t, series+" is "+strconv.FormatFloat(want, 'g', -1, 64), func() bool { return sample(t, process, series) == want })
}

func awaitAbove(t *testing.T, process, series string, least float64) {
	t.Helper()
	reintest.Eventually(t, series+" is above "+strconv.FormatFloat(least, 'g', -1, 64), func() bool { return sample(t, process, series) > least })
}

func is(t *testing.T, task reintest.Task, want event.Status) reintest.Task {
	t.Helper()
	if task.Status != want {
		t.Fatalf("task %s is %s, want %s: %+v", task.ID, task.Status, want, task.Report)
	}
	return task
}

func approve(by *reintest.Client, held reintest.Task) {
	by.T.Helper()
	_, err := by.Answer(by.T.Context(), api.Answer{ID: held.Approvals[0].ID, Decision: event.Approve, Comment: "private comment"})
	reintest.Must(by.T, err)
}
