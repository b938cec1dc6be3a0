// Package e2e uses `rein up` as its users do: over HTTP and NATS, with real backends on loopback.
package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/reintest"
)

func TestMain(m *testing.M) { reintest.Main(m) }

// The values of the variables that every system here is given.
const (
	modelKey   = "model-key-7f3a91c4"
	shopToken  = "shop-token-52be08d7"  //nolint:gosec // made up
	hookSecret = "hook-secret-c19e44a0" //nolint:gosec // made up
)

func options(more reintest.Options) reintest.Options {
	more.Env = append(more.Env, "MODEL_KEY="+modelKey, "SHOP_TOKEN="+shopToken, "HOOK_SECRET="+hookSecret)
	return more
}

// scene is one agent, with a tenant, a model and a backend of its own.
type scene struct {
	*testing.T
	sys           *reintest.System
	tenant, agent string
	model         *standIn
	shop          *backend
	// alice asks for the tasks, and audit can see all of them.
	alice, audit *reintest.Client
}

// stage publishes an agent on the system that tests share. policy is a manifest without its name and
// model, in which $SHOP stands for the backend's address.
func stage(t *testing.T, policy string) *scene {
	t.Helper()
	t.Parallel()
	return stageOn(t, reintest.Common(t, options(reintest.Options{})), newBackend(t), policy)
}

// stageAlone is stage on a system that the test may kill.
func stageAlone(t *testing.T, opts reintest.Options, policy string) *scene {
	t.Helper()
	t.Parallel()
	return stageOn(t, reintest.Up(t, options(opts)), newBackend(t), policy)
}

func stageOn(t *testing.T, sys *reintest.System, shop *backend, policy string) *scene {
	t.Helper()
	s := &scene{T: t, sys: sys, tenant: event.NewID("tenant-"), agent: event.NewID("agent-"), model: newStandIn(t), shop: shop}
	s.publish(policy)
	s.alice, s.audit = s.user("alice"), s.user("auditor", api.RoleAuditor)
	return s
}

// publish gives the agent a new version. A turn of its model costs $0.0012.
func (s *scene) publish(policy string) {
	s.Helper()
	model := fmt.Sprintf("model: {provider: openai, name: stand-in, base_url: %q, api_key: '${MODEL_KEY}', price: {input: 10, output: 20}}", s.model.URL)
	s.apply(model + strings.ReplaceAll(policy, "$SHOP", s.shop.URL))
}

func (s *scene) apply(text string) {
	s.Helper()
	_, err := s.sys.Admin().Apply(s.Context(), manifest.Bundle{File: "harness.yaml", Text: "name: " + s.agent + "\n" + text}, true)
	reintest.Must(s, err)
}

func (s *scene) user(name string, roles ...string) *reintest.Client {
	s.Helper()
	return s.sys.Client(s.tenant, name, roles...)
}

// ask returns a request that the model will meet with those turns, and then with an answer.
func (s *scene) ask(turns ...turn) api.Submission {
	return api.Submission{Agent: s.agent, Input: s.model.learn(turns), ID: event.NewID("task-")}
}

// run has alice ask, and returns her task once it rests.
func (s *scene) run(turns ...turn) result {
	s.Helper()
	return s.runAs(s.alice, s.ask(turns...))
}

func (s *scene) runAs(who *reintest.Client, ask api.Submission) result {
	s.Helper()
	return s.rest(who, who.Begin(ask))
}

func (s *scene) rest(who *reintest.Client, id string) result {
	s.Helper()
	r := result{Task: who.Rest(id), s: s, who: who}
	r.events = s.sys.Admin().Trail(id)
	return r
}

// result is a task at rest, with all its events, each of which matches its schema.
type result struct {
	reintest.Task
	s      *scene
	who    *reintest.Client
	events []*event.Event
}

// again returns the task once it next rests.
func (r result) again() result {
	r.s.Helper()
	return r.s.rest(r.who, r.ID)
}

// is checks the task's status, and its stop reason if one is given.
func (r result) is(status event.Status, reason ...string) result {
	r.s.Helper()
	if r.Status != status || reason != nil && r.Report.StopReason != reason[0] {
		r.s.Fatalf("the task is %s, want %s %v; its report: %+v", r.Status, status, reason, r.Report)
	}
	return r
}

// told checks the status of each outcome that the model was given, and returns the outcomes.
func (r result) told(statuses ...event.Outcome) []outcome {
	r.s.Helper()
	outcomes := r.prompt().outcomes()
	if !slices.EqualFunc(outcomes, statuses, func(o outcome, status event.Outcome) bool { return o.Status == status }) {
		r.s.Fatalf("the model was told %+v, want %v", outcomes, statuses)
	}
	return outcomes
}

// prompt returns the last request that the model got for the task.
func (r result) prompt() prompt {
	return r.s.model.last(payloads[*event.Admitted](r.events)[0].Input)
}

// denied checks the rule of each denial.
func (r result) denied(rules ...string) result {
	r.s.Helper()
	var got []string
	for _, d := range payloads[*event.Decided](r.events) {
		if d.Decision == event.Deny {
			got = append(got, d.Rule)
		}
	}
	equal(r.s, "denials", strings.Join(got, " "), strings.Join(rules, " "))
	return r
}

// decide answers the task's first hold, and returns the task once it next rests.
func (r result) decide(who *reintest.Client, answer api.Answer) result {
	r.s.Helper()
	answer.ID = r.is(event.Held).Approvals[0].ID
	_, err := who.Answer(r.s.Context(), answer)
	reintest.Must(r.s, err)
	return r.again()
}

// steer cancels, resumes or resolves the task, and returns it once it next rests.
func (r result) steer(who *reintest.Client, verb string, body any) result {
	r.s.Helper()
	_, err := who.Steer(r.s.Context(), r.ID, verb, body)
	reintest.Must(r.s, err)
	return r.again()
}

var (
	yes = api.Answer{Decision: event.Approve}
	no  = api.Answer{Decision: event.Reject}
)

func payloads[T event.Data](events []*event.Event) (all []T) {
	for _, e := range events {
		if d, ok := e.Data.(T); ok {
			all = append(all, d)
		}
	}
	return all
}

// reply is an answer to a plain HTTP request.
type reply struct {
	status int
	header http.Header
	body   string
}

// http makes a request with no client of Rein's. header holds names and values in turn.
func (s *scene) http(token, method, path, body string, header ...string) reply {
	s.Helper()
	req, err := http.NewRequestWithContext(s.Context(), method, s.sys.HTTP+path, strings.NewReader(body))
	reintest.Must(s, err)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := http.DefaultClient.Do(req)
	reintest.Must(s, err)
	defer func() { _ = resp.Body.Close() }()
	text, err := io.ReadAll(resp.Body)
	reintest.Must(s, err)
	return reply{resp.StatusCode, resp.Header, string(text)}
}

// rows returns one column of a query on the trail, with spaces between. $MINE stands for a filter on the tenant.
func (s *scene) rows(sql string) string {
	s.Helper()
	s.sys.AwaitAudit()
	var cells []string
	for _, row := range s.sys.Query(strings.ReplaceAll(sql, "$MINE", "tenant = '"+s.tenant+"'")) {
		for _, cell := range row {
			cells = append(cells, fmt.Sprint(cell))
		}
	}
	return strings.Join(cells, " ")
}

func encode(t testing.TB, v any) string {
	t.Helper()
	encoded, err := event.Marshal(v)
	reintest.Must(t, err)
	return string(encoded)
}

func decode[T any](t testing.TB, text string) (v T) {
	t.Helper()
	reintest.Must(t, json.Unmarshal([]byte(text), &v))
	return v
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q: %.2000s", what, part, text)
		}
	}
}

func lacks(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if i := strings.Index(text, part); i >= 0 {
			t.Errorf("%s has %q: %.300q", what, part, text[max(0, i-100):])
		}
	}
}

func refused(t testing.TB, what string, kind api.Kind, err error) {
	t.Helper()
	if !kind.Has(err) {
		t.Errorf("%s: got %v, want the problem %v", what, err, kind)
	}
}

// failure returns the error of a call whose result does not matter.
func failure[T any](_ T, err error) error { return err }
