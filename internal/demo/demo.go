// Package demo plays the refund example against a running system. Only the model is a stand-in.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/rein-harness/rein/examples/refunds"
	"github.com/rein-harness/rein/examples/refunds/shop"
	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/show"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/internal/trail"
)

// Result is what came of the demo.
type Result struct {
	Tasks   []*task.View  `json:"tasks"`
	Refunds []shop.Refund `json:"refunds"`
	// Actions is read from ClickHouse. It is null without the audit engine.
	Actions *trail.Table `json:"actions"`
}

type stage struct {
	w                         io.Writer
	agent                     string
	admin, customer, approver client.Client
}

// Run plays every scene on a system in this process, and fails if one does not end as it should.
func Run(ctx context.Context, at api.Connection, w io.Writer) (*Result, error) {
	token := keys.NewToken()
	backend := shop.New(token)
	mux := http.NewServeMux()
	mux.Handle("/shop/", http.StripPrefix("/shop", backend))
	mux.HandleFunc("/model/", standIn)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // it ends when it is closed
	defer func() { _ = server.Close() }()
	base := "http://" + listener.Addr().String()
	for name, value := range map[string]string{"MODEL": "stand-in", "MODEL_URL": base + "/model", "MODEL_KEY": "none", "SHOP_URL": base + "/shop", "SHOP_TOKEN": token} {
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}

	// The ledger remembers refunds for good, so each run has a tenant of its own.
	tenant := event.NewID("demo-")[:11]
	s := &stage{w: w, admin: client.Client{URL: at.HTTP, Token: at.Token}}
	applied, err := s.admin.Apply(ctx, manifest.Bundle{File: "harness.yaml", Text: refunds.Manifest}, false)
	if err != nil {
		return nil, err
	}
	s.agent = applied.Name + "@" + applied.Version
	s.customer = s.admin.Acting(event.Principal{Tenant: tenant, User: "customer-1"})
	s.approver = s.admin.Acting(event.Principal{Tenant: tenant, User: "approver-1"})

	show.Printf(w, "A refund agent, with a stand-in model and a shop that pays whatever it is asked to.\n")
	result := &Result{}
	for i, scene := range scenes {
		show.Printf(w, "\n── %d. %s\n  request   %s\n", i+1, scene.title, scene.request)
		before := len(backend.Refunds())
		view, err := s.play(ctx, scene)
		if err != nil {
			return nil, err
		}
		show.Task(w, view)
		if paid := len(backend.Refunds()) - before; view.Status != scene.status || paid != scene.paid {
			return nil, fmt.Errorf("the task ended %s with %d payments, and should have ended %s with %d", view.Status, paid, scene.status, scene.paid)
		}
		result.Tasks = append(result.Tasks, view)
	}
	result.Refunds = backend.Refunds()
	show.Printf(w, "\n── What the shop paid\n")
	for _, refund := range result.Refunds {
		show.Printf(w, "order %s  %g\n", refund.OrderID, refund.Amount)
	}
	if at.ClickHouse == "" {
		return result, nil
	}
	sql := "SELECT tool, decision, rule, approver, status, verdict FROM rein.actions WHERE tenant = '" + tenant + "' AND origin = 'model' AND tool != 'answer' ORDER BY time"
	if err = s.admin.SyncAudit(ctx); err == nil {
		result.Actions, err = trail.Query(ctx, at.ClickHouse, sql)
	}
	if err != nil {
		return nil, err
	}
	show.Printf(w, "\n── The trail in ClickHouse\n%s\n\n", sql)
	show.Rows(w, result.Actions.Columns, result.Actions.Rows)
	return result, nil
}

// play runs a scene's task, with people who say yes, and shows its steps.
func (s *stage) play(ctx context.Context, scene scene) (*task.View, error) {
	view, err := s.customer.Submit(ctx, api.Submission{Agent: s.agent, Input: scene.request})
	for err == nil && !view.Status.Ended() {
		if view, err = s.customer.Task(ctx, view.ID, time.Minute); err != nil || view.Status != event.Held {
			continue
		}
		yes := api.Answer{ID: view.Approvals[0].ID, Decision: event.Approve}
		if view.Approvals[0].Level == task.LevelConfirmation {
			view, err = s.customer.Answer(ctx, yes)
		} else if _, err = s.customer.Answer(ctx, yes); api.Forbidden.Has(err) {
			view, err = s.approver.Answer(ctx, yes)
		} else if err == nil {
			err = errors.New("the customer was able to approve their own refund")
		}
	}
	if err != nil {
		return nil, err
	}
	events, err := s.customer.Events(ctx, view.ID)
	steps := show.Steps{W: s.w}
	for _, e := range events {
		steps.Show(e)
	}
	return view, err
}
