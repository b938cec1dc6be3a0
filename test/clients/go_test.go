package clients

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rein-harness/rein/client"
	"github.com/rein-harness/rein/internal/api"
)

// as returns a client in the test's own tenant. An empty user is a service.
func as(t *testing.T, user string, roles ...string) *client.Client {
	s := up(t)
	return must(client.New(client.Config{URL: s.HTTP, Token: s.Client(t.Name(), user, roles...).Token}))
}

func refused[T any](_ T, err error) client.Code {
	code, _ := errors.AsType[client.Code](err)
	return code
}

var (
	hello  = client.Submission{Agent: "greeter", Input: "Say hello."}
	refund = client.Submission{Agent: "desk", Input: "Refund it."}
)

func TestGoFollowsATaskThroughAHold(t *testing.T) {
	defer caught(t)
	alice, ctx := as(t, "alice"), t.Context()
	ask := refund
	ask.ID = "a/é ?#%"
	held := must(alice.Run(ctx, ask))
	equal(t, "the status", held.Status, client.Waiting)
	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	_, err := alice.WaitEnd(brief, held.ID)
	equal(t, "a wait that is given up", err, context.DeadlineExceeded)

	var live []*client.Event
	for e, err := range alice.Stream(ctx, held.ID, "") {
		if live = append(live, must(e, err)); e.Type == "rein.task.waiting.v1" {
			must(alice.Approve(ctx, held.Approvals[0].ID, "Yes."))
		}
	}
	equal(t, "the live events", ids(live), ids(must(alice.Events(ctx, held.ID))))
	for e, err := range alice.Stream(ctx, held.ID, live[len(live)-1].ID) {
		t.Errorf("%v came after the last event", must(e, err))
	}
	done := must(alice.WaitEnd(ctx, ask.ID))
	equal(t, "the end", fmt.Sprint(done.Status, " ", done.Answer, " ", done.Report.Done[0].Tool), "completed Refunded. refund")
	must(alice.Feedback(ctx, done.ID, client.Feedback{Rating: 5}))
	equal(t, "a rating out of range", refused(alice.Feedback(ctx, done.ID, client.Feedback{Rating: 9})), client.ErrInvalidRequest)
	equal(t, "a late cancel", refused(alice.Cancel(ctx, done.ID, "")), client.ErrConflict)
}

func TestGoListsEveryPageRejectsAndCancels(t *testing.T) {
	defer caught(t)
	alice, ctx := as(t, "alice"), t.Context()
	must(alice.Run(ctx, hello))
	var made, listed []string
	for range 3 {
		made = append([]string{must(alice.Run(ctx, refund)).ID}, made...)
	}
	for task, err := range alice.Tasks(ctx, client.TaskFilter{Status: client.Waiting, PageSize: 2}) {
		listed = append(listed, must(task, err).ID)
	}
	equal(t, "the tasks", fmt.Sprint(listed), fmt.Sprint(made))
	must(alice.Cancel(ctx, made[0], "No need."))
	equal(t, "a cancelled task", must(alice.WaitEnd(ctx, made[0])).Status, client.Cancelled)
	for hold, err := range alice.Approvals(ctx, client.ApprovalFilter{PageSize: 1}) {
		must(alice.Reject(ctx, must(hold, err).ID, "No."))
	}
	for _, id := range made[1:] {
		equal(t, "a task whose action was rejected", must(alice.WaitEnd(ctx, id)).Status, client.Incomplete)
	}
}

func TestGoProposesAndCollects(t *testing.T) {
	defer caught(t)
	agent, ctx := as(t, "alice", api.RoleAgent), t.Context()
	propose := func(amount json.Number) *client.Outcome {
		return must(agent.Propose(ctx, client.Action{Agent: "desk", Tool: "refund", Args: object{"order_id": int64(1<<53 + 1), "amount": amount}}))
	}
	equal(t, "a result", canonical(propose("19.990000000000000001").Result), `{"order_id":9007199254740993,"paid":19.990000000000000001,"user":"alice"}`)
	denied := propose("-1")
	equal(t, "a denial", fmt.Sprint(denied.Status, " ", denied.Rule), "denied nothing-negative")

	held := propose("6000")
	equal(t, "the same call again", propose("6000").ID, held.ID)
	anew := must(agent.Propose(ctx, client.Action{Agent: "desk", Tool: "refund", Args: held.Approval.Args, Again: true}))
	equal(t, "a repeat on purpose is the same action", anew.ID == held.ID, false)
	equal(t, "the agent's own approval", refused(agent.Approve(ctx, held.Approval.ID, "")), client.ErrForbidden)
	must(as(t, "bob", api.RoleApprover).ApproveWith(ctx, held.Approval.ID, "", object{"order_id": 1, "amount": 5500}))
	collected := must(agent.Collect(ctx, held.ID))
	equal(t, "the result", canonical(collected.Result), `{"order_id":1,"paid":5500,"user":"alice"}`)
	equal(t, "the edit", canonical(collected.EditedArgs), `{"amount":5500,"order_id":1}`)
}

func TestGoRepeatsARequestWhoseAnswerIsLostAndItCountsOnce(t *testing.T) {
	defer caught(t)
	s, posts := up(t), 0
	c := must(client.New(client.Config{URL: s.HTTP, Token: s.Client(t.Name(), "alice", api.RoleAgent).Token, Transport: transport(func(r *http.Request) (*http.Response, error) {
		resp, err := http.DefaultTransport.RoundTrip(r)
		if err == nil && r.Method == http.MethodPost {
			if posts++; posts%2 == 1 {
				return nil, errors.Join(io.ErrUnexpectedEOF, resp.Body.Close())
			}
		}
		return resp, err
	})}))
	must(c.Run(t.Context(), hello))
	equal(t, "the action", must(c.Propose(t.Context(), client.Action{Agent: "desk", Tool: "refund", Args: object{"order_id": 1, "amount": 5}})).Status, client.ActionOK)
	tasks := 0
	for task, err := range c.Tasks(t.Context(), client.TaskFilter{}) {
		must(task, err)
		tasks++
	}
	equal(t, "requests and tasks", fmt.Sprint(posts, tasks), "4 2")
}

func TestGoActsForExactlyTheUserNamed(t *testing.T) {
	defer caught(t)
	service := as(t, "")
	task := must(service.For("zoë 山田").Run(t.Context(), hello))
	equal(t, "the user", task.User, "zoë 山田")
	equal(t, "another user's view", refused(service.For("bob").Task(t.Context(), task.ID)), client.ErrNotFound)
	for _, user := range []string{"", "zoë 山田 ", "a\nb"} {
		_, err := service.For(user).Task(t.Context(), task.ID)
		equal(t, fmt.Sprint(err), strings.Contains(fmt.Sprint(err), "cannot name a user"), true)
	}
}

func TestGoFindsItsServerAndKeepsAFoldersTokenToIt(t *testing.T) {
	defer caught(t)
	s := up(t)
	user := func(config client.Config) string { return must(must(client.New(config)).Run(t.Context(), hello)).User }
	equal(t, "from a folder", user(client.Config{Data: s.Dir}), api.AdminUser)
	t.Setenv("REIN_DATA", s.Dir)
	t.Setenv("REIN_SERVER", s.HTTP)
	_, err := client.New(client.Config{})
	equal(t, "a server with no token", fmt.Sprint(err), "a server's address needs a token, or REIN_TOKEN")
	t.Setenv("REIN_TOKEN", s.Client(t.Name(), "alice").Token)
	equal(t, "from the environment", user(client.Config{}), "alice")
	_, err = client.New(client.Config{Data: t.TempDir()})
	equal(t, fmt.Sprint(err), strings.Contains(fmt.Sprint(err), "rein up"), true)
}
