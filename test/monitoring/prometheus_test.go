package monitoring

import (
	"cmp"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"

	"github.com/rein-harness/rein/internal/reintest"
)

func deployed(name string) string {
	return filepath.Join(reintest.Root(), "deploy", "monitoring", name)
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	reintest.Must(t, err)
	return string(text)
}

// program finds prometheus or promtool.
func program(t *testing.T, name string) string {
	t.Helper()
	for _, place := range []string{filepath.Join(reintest.Root(), "bin", name), name} {
		if path, err := exec.LookPath(place); err == nil {
			return path
		}
	}
	why := name + " is not on the PATH or in bin/: install Prometheus, or on Debian run `make prometheus`"
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	t.Skip("skipped: " + why)
	return ""
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.Command(program(t, "promtool"), args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, out)
	}
}

type rule struct{ Alert, Expr string }

func rules(t *testing.T) (all []rule) {
	t.Helper()
	var file struct{ Groups []struct{ Rules []rule } }
	reintest.Must(t, yaml.Unmarshal([]byte(read(t, deployed("alerts.yml"))), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	if len(all) == 0 {
		t.Fatal("alerts.yml has no rule")
	}
	return all
}

// panels returns the dashboard's expressions, with Grafana's variables filled in.
func panels(t *testing.T) (all []string) {
	t.Helper()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	reintest.Must(t, json.Unmarshal([]byte(read(t, deployed("dashboard.json"))), &dashboard, json.MatchCaseInsensitiveNames(true)))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			all = append(all, strings.NewReplacer("$__rate_interval", "5m", "$__range", "1h").Replace(target.Expr))
		}
	}
	if len(all) == 0 {
		t.Fatal("the dashboard has no expression")
	}
	return all
}

var (
	notNames = regexp.MustCompile(`\{[^}]*\}|\[[^\]]*\]|\b(by|on|without|ignoring)\s*\([^)]*\)|\w+\(|\b(sum|max|and|or|unless|group_left)\b`)
	names    = regexp.MustCompile(`\b[a-zA-Z_]\w*`)
)

func metricsIn(expression string) []string {
	return names.FindAllString(notNames.ReplaceAllString(expression, " "), -1)
}

type prometheus struct{ url string }

// startPrometheus runs the sample configuration, quicker and on the test's own targets.
func startPrometheus(t *testing.T, targets []string) prometheus {
	t.Helper()
	config := regexp.MustCompile(`targets: \[.*\]`).ReplaceAllString(read(t, deployed("prometheus.yml")), `targets: ["`+strings.Join(targets, `", "`)+`"]`)
	if !strings.Contains(config, targets[0]) || strings.Contains(config, ":7420") {
		t.Fatal("the sample's targets are no longer one list on one line")
	}
	config = strings.NewReplacer("15s", "1s", "alerts.yml", deployed("alerts.yml")).Replace(config)
	address := reintest.FreeAddr(t)
	reintest.Start(t, nil, program(t, "prometheus"),
		"--config.file", reintest.File(t, "prometheus.yml", config), "--storage.tsdb.path", t.TempDir(), "--web.listen-address", address)
	return prometheus{"http://" + address}
}

// query returns the labels of each series of a result, or why there is no result.
func (p prometheus) query(t *testing.T, expression string) (series []map[string]string, problem string) {
	t.Helper()
	var answer struct {
		Status, Error string
		Data          struct {
			Result []struct{ Metric map[string]string }
		}
	}
	_, body := call(t, "GET", p.url+"/api/v1/query?query="+url.QueryEscape(expression), "")
	if json.Unmarshal([]byte(body), &answer, json.MatchCaseInsensitiveNames(true)) != nil || answer.Status != "success" {
		return nil, cmp.Or(answer.Error, body, "no answer")
	}
	for _, result := range answer.Data.Result {
		series = append(series, result.Metric)
	}
	return series, ""
}

func (p prometheus) await(t *testing.T, expression string) {
	t.Helper()
	reintest.Eventually(t, "Prometheus finds "+expression, func() bool {
		series, _ := p.query(t, expression)
		return len(series) > 0
	})
}

func TestPromtoolAcceptsTheRulesAndEachFiresInACase(t *testing.T) {
	promtool(t, "", "check", "config", deployed("prometheus.yml"))
	promtool(t, "", "test", "rules", deployed("alerts_test.yml"))
	cases := read(t, deployed("alerts_test.yml"))
	for _, r := range rules(t) {
		if !strings.Contains(cases, `{alertname="`+r.Alert+`"`) {
			t.Errorf("no case makes %s fire", r.Alert)
		}
	}
}

func TestTheMetricsOfAnExpressionAreFound(t *testing.T) {
	got := metricsIn(`sum by (le) (rate(a_total{b="c"}[5m])) * on (d) group_left max(e) > 0.5 or f`)
	if !slices.Equal(got, []string{"a_total", "e", "f"}) {
		t.Fatalf("found %q", got)
	}
}
