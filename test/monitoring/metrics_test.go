package monitoring

import (
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

// private is in every name and word that a caller chooses.
const private = "private"

func apart(t *testing.T, shop *reintest.Shop, audit bool, env ...string) *reintest.Cluster {
	return reintest.StartCluster(t, reintest.ClusterOptions{
		Servers: 1, Replicas: 1, Partitions: 3, Audit: audit, Manifests: []string{reintest.RefundManifest(t, "")}, Env: append(env, shop.Env...),
	})
}

func TestPrometheusScrapesTheSixServicesAndEveryExpressionFindsItsMetrics(t *testing.T) {
	program(t, "prometheus")
	shop := reintest.NewShop(t, nil)
	c := apart(t, shop, true)
	var targets []string
	for _, service := range event.Services {
		targets = append(targets, strings.TrimPrefix(c.Services[service][0].HTTP, "http://"))
	}
	p := startPrometheus(t, targets)

	user := c.Admin().Grant(private+"-tenant", private)
	is(t, user.Run(reintest.Refund(private+".1", 10)), event.Completed)
	is(t, user.Run(reintest.Refund(private+".2", 600)), event.Held)
	is(t, user.Run(reintest.Submission{Agent: "refunds", ID: private + "-task", Input: "what the model refuses"}), event.Escalated)
	post(t, c.Admin(), "/v1/freezes", `{"tenant": "`+private+`-tenant", "tool": "get_order"}`)
	call(t, "GET", user.URL+"/"+private, "")
	call(t, strings.ToUpper(private), user.URL+"/v1/tasks/"+private, "")

	for _, fact := range []string{
		`count(up == 1) == 6`, `count(count by (service) (rein_lag_seconds and rein_owed_jobs and rein_nats_up == 1)) == 6`,
		`count(rein_partitions_owned == 3) == 5`, `rein_tasks{state="waiting"} == 1`, `rein_holds{level="confirmation"} == 1`,
		`rein_http_requests_total{route="POST /v1/tasks", code="202"} == 3`, `rein_http_requests_total{route="/", code="404"} == 1`,
		`rein_model_request_seconds_count{provider="openai", outcome="ok"} == 3`, `rein_model_request_seconds_count{outcome="bad_request"} == 1`,
		`sum(rein_escalations_total{reason="model_failed"}) == 1`, `sum(rein_trips_total) == 1`, `rein_trips_standing{response="freeze_tool"} == 1`,
		`rein_log_bytes > 0 and rein_log_limit_bytes == 16 * 2 ^ 30`, `count(rein_log_bytes) == 1`, `sum(rein_backlog_jobs) == 0`,
	} {
		p.await(t, fact)
	}

	// Only the embedded server has a disk that Rein can see.
	const disk = "rein_disk_free_bytes"
	embedded := reintest.Up(t, reintest.Options{})
	if sample(t, embedded.HTTP, disk) <= 0 {
		t.Errorf("rein up does not report %s", disk)
	}
	exists := map[string]bool{disk: true}
	all, _ := p.query(t, `{job="rein"}`)
	for _, series := range all {
		exists[series["__name__"]] = true
	}
	expressions := panels(t)
	for _, r := range rules(t) {
		expressions = append(expressions, r.Expr)
	}
	for _, expression := range expressions {
		if _, problem := p.query(t, expression); problem != "" {
			t.Fatalf("%s: %s", expression, problem)
		}
		for _, name := range metricsIn(expression) {
			if !exists[name] {
				t.Fatalf("no service reports %s, which is in %s", name, expression)
			}
		}
	}
	for _, expression := range panels(t) {
		p.await(t, expression)
	}
	if alerts, _ := p.query(t, `ALERTS{alertstate="firing"}`); len(alerts) > 0 {
		t.Errorf("a healthy system has alerts: %v", alerts)
	}

	manual := read(t, filepath.Join(reintest.Root(), "docs", "monitoring.md"))
	for _, address := range append(targets, strings.TrimPrefix(embedded.HTTP, "http://")) {
		_, page := call(t, "GET", "http://"+address+"/metrics", "")
		promtool(t, page, "check", "metrics")
		if strings.Contains(strings.ToLower(page), private) {
			t.Errorf("a caller's words are in the metrics of %s", address)
		}
		for _, family := range regexp.MustCompile(`# TYPE (rein_\w+)`).FindAllStringSubmatch(page, -1) {
			if !regexp.MustCompile("`" + family[1] + `\b`).MatchString(manual) {
				t.Errorf("docs/monitoring.md lacks %s", family[1])
			}
		}
	}
}

func TestLagIsRightWhenAServiceIsStuckCutOffOrGone(t *testing.T) {
	paying := make(chan struct{})
	shop := reintest.NewShop(t, func(_ reintest.Payment, pay func()) int { <-paying; pay(); return http.StatusCreated })
	release := sync.OnceFunc(func() { close(paying) })
	t.Cleanup(release)
	c := apart(t, shop, true)
	gateway, executor, sensors, auditor := c.Services[event.Gateway][0], c.Services[event.Executor][0], c.Services[event.Sensors][0], c.Services[event.Auditor][0]
	alice := c.Admin().Grant("acme", "alice")

	// The executor waits for the shop, and the auditor for ClickHouse.
	c.ClickHouse.Crash()
	ids := []string{alice.Begin(reintest.Refund("alice.1", 10)), alice.Begin(reintest.Refund("alice.2", 10))}
	awaitAbove(t, executor.HTTP, `rein_owed_seconds{service="executor"}`, 1)
	awaitSample(t, executor.HTTP, `rein_owed_jobs{service="executor"}`, 2)
	awaitSample(t, executor.HTTP, `rein_lag_seconds{service="executor"}`, 0)
	awaitSample(t, gateway.HTTP, `rein_backlog_jobs{service="executor"}`, 2)
	awaitSample(t, gateway.HTTP, `rein_backlog_jobs{service="gatekeeper"}`, 0)
	awaitAbove(t, auditor.HTTP, `rein_lag_seconds{service="auditor"}`, 1)
	awaitAbove(t, auditor.HTTP, `rein_owed_jobs{service="auditor"}`, 0)
	awaitAbove(t, gateway.HTTP, `rein_backlog_seconds{service="auditor"}`, 1)
	c.ClickHouse.Recover()

	// With no sensors to say so, the gateway knows what they owe.
	sensors.Kill()
	release()
	awaitSample(t, gateway.HTTP, `rein_backlog_jobs{service="sensors"}`, 2)
	awaitSample(t, gateway.HTTP, `rein_backlog_jobs{service="executor"}`, 0)

	// A replica that hears nothing does not take that for an idle log, and a gateway stops speaking for the others.
	executor.Links[0].Set(reintest.Deaf)
	gateway.Links[0].Set(reintest.Severed)
	sensors.Start()
	awaitSample(t, executor.HTTP, `rein_nats_up{service="executor"}`, 0)
	awaitAbove(t, executor.HTTP, `rein_lag_seconds{service="executor"}`, 1)
	awaitSample(t, gateway.HTTP, `rein_nats_up{service="gateway"}`, 0)
	awaitSample(t, gateway.HTTP, `rein_backlog_jobs{service="sensors"}`, -1)
	executor.Links[0].Set(reintest.Sound)
	gateway.Links[0].Set(reintest.Sound)

	awaitSample(t, gateway.HTTP, `rein_tasks{state="running"}`, 0)
	for _, id := range ids {
		is(t, alice.Rest(id), event.Completed)
	}
	awaitSample(t, executor.HTTP, `rein_lag_seconds{service="executor"}`, 0)
	awaitSample(t, auditor.HTTP, `rein_lag_seconds{service="auditor"}`, 0)
	awaitSample(t, gateway.HTTP, `rein_backlog_jobs{service="auditor"}`, 0)
}
