package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/show"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/internal/wait"
)

// watcher follows one task at the terminal.
type watcher struct {
	*app
	s     *session
	owner event.Principal
	id    string
	steps show.Steps
	trace traced
	seen  string
	// attended is set while there is a person to ask.
	attended bool
	asked    bool
}

// watch shows a task's steps until it ends, or waits for a person who is not there. An interrupt cancels it.
func (a *app) watch(ctx context.Context, s *session, view *task.View) error {
	w := &watcher{app: a, s: s, owner: event.Principal{Tenant: view.Tenant, User: view.User}, id: view.ID, steps: show.Steps{W: a.err}}
	w.attended = term.IsTerminal(int(os.Stdin.Fd()))
	if ahead := w.behind(ctx, view); ahead != nil && ahead.Status == event.Held {
		show.Printf(a.err, "  queued    behind %s, which waits for a person: see `rein approvals`\n", show.Line(ahead.ID))
		if !w.attended {
			return errors.Join(a.print(view, func() { show.Task(a.out, view) }), exit(exitWaiting))
		}
	} else if ahead != nil {
		show.Printf(a.err, "  queued    behind %s, which is running\n", show.Line(ahead.ID))
	}
	view, err := w.follow(ctx)
	if ctx.Err() != nil {
		show.Printf(a.err, "\nCancelling. Interrupt again to leave at once.\n")
		ctx, w.attended = context.WithoutCancel(ctx), false
		if _, err = s.Acting(w.owner).Steer(ctx, w.id, "cancel", api.Cancel{}); err == nil || api.Conflict.Has(err) {
			view, err = w.follow(ctx)
		}
	}
	if err == nil && !s.hosted {
		w.trace.await(ctx, a.err)
	}
	if err == nil {
		err = a.print(view, func() { show.Task(a.out, view) })
	}
	switch {
	case err != nil || view.Status == event.Completed:
		return err
	case view.Status == event.Held:
		return exit(exitWaiting)
	}
	return exit(exitFailed)
}

// behind returns the earlier task, if any, that has the conversation or the workspace of a task which has yet to start.
func (w *watcher) behind(ctx context.Context, view *task.View) *task.Summary {
	if view.Conversation == "" && view.Workspace == "" || view.Status != event.Running {
		return nil
	}
	for _, status := range []event.Status{event.Held, event.Running} {
		query := url.Values{"status": {string(status)}, "tenant": {view.Tenant}, "limit": {"1000"}}
		open, _ := client.Call[[]task.Summary](ctx, w.s.Acting(w.owner), http.MethodGet, "/v1/tasks?"+query.Encode(), nil) // follow reports a failure
		for _, other := range open {
			sameThread := view.Conversation != "" && other.User == view.User && other.Conversation == view.Conversation
			if other.Created.Before(view.Created) && (sameThread || view.Workspace != "" && other.Workspace == view.Workspace) {
				return &other
			}
		}
	}
	return nil
}

func (w *watcher) follow(ctx context.Context) (*task.View, error) {
	for failures := 0; ; {
		view, err := w.rest(ctx)
		switch {
		case ctx.Err() != nil || err != nil && (api.Lasting(err) || failures == 20):
			return nil, cmp.Or(err, ctx.Err())
		case err != nil:
			// The system that this command joined may have been another command's, which has ended.
			failures++
			if err := w.rejoin(ctx); err != nil {
				return nil, err
			}
		case view.Status.Ended() || view.Status == event.Held && !w.attended:
			return view, nil
		case view.Status == event.Held:
			if failures = 0; w.ask(ctx, view.Approvals[0]) != nil && ctx.Err() == nil {
				w.attended = false
			}
		}
	}
}

// rest shows a task's next steps. It returns the task as it was before them, so one at rest has had all shown.
func (w *watcher) rest(ctx context.Context) (*task.View, error) {
	c := w.s.Acting(w.owner)
	step := func(e *event.Event) bool {
		w.steps.Show(e)
		w.trace.see(e)
		w.seen = e.ID
		return e.Type != event.TaskWaiting
	}
	view, err := c.Task(ctx, w.id, 0)
	if err == nil && view.Status == event.Running {
		return view, c.Follow(ctx, w.id, w.seen, step)
	} else if err != nil {
		return nil, err
	}
	// The stream was left at a wait, which may be long over.
	events, err := c.Events(ctx, w.id)
	for _, e := range events[slices.IndexFunc(events, func(e *event.Event) bool { return e.ID == w.seen })+1:] {
		step(e)
	}
	return view, err
}

func (w *watcher) rejoin(ctx context.Context) error {
	if err := wait.For(ctx, 250*time.Millisecond); err != nil || w.s.hosted {
		return err
	}
	again, err := w.open(ctx, event.Services)
	if err == nil {
		*w.s = *again
	}
	return err
}

// ask puts a hold to the person at the terminal. It fails if the question cannot be settled here.
func (w *watcher) ask(ctx context.Context, hold task.Approval) error {
	c, question := w.s.Acting(w.owner), "Confirm?"
	if hold.Level == task.LevelApproval {
		if w.token != "" {
			return errors.New("nobody approves their own task")
		}
		c, question = w.s.Client, "Approve, as the administrator?"
	}
	if w.asked {
		discardTyped()
	}
	w.asked = true
	show.Hold(w.err, hold)
	show.Printf(w.err, "  %s [y/N] ", question)
	line, err := w.listen(ctx, hold)
	if errors.Is(err, errSettled) {
		show.Printf(w.err, "\n  %v\n", err)
		return nil
	} else if err != nil {
		return err
	}
	answer := api.Answer{ID: hold.ID, Decision: event.Reject}
	if word := strings.ToLower(strings.TrimSpace(line)); word == "y" || word == "yes" {
		answer.Decision = event.Approve
	}
	if _, err = c.Answer(ctx, answer); err != nil {
		show.Printf(w.err, "  %s\n", show.Line(err.Error()))
	}
	if api.Forbidden.Has(err) {
		return err
	}
	return nil
}

var errSettled = errors.New("the question is no longer open")

// listen returns the next line that is typed, unless the hold expires or is decided elsewhere first.
func (w *watcher) listen(ctx context.Context, hold task.Approval) (string, error) {
	for look := time.Tick(500 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case line, ok := <-typed():
			if !ok {
				return "", errors.New("the terminal has closed")
			}
			return line, nil
		case <-look:
			view, err := w.s.Acting(w.owner).Task(ctx, w.id, 0)
			if err == nil && !slices.ContainsFunc(view.Approvals, func(a task.Approval) bool { return a.ID == hold.ID }) {
				return "", errSettled
			}
		}
	}
}

// typed yields the lines of standard input. One reader serves every question, since a read cannot be called off.
var typed = sync.OnceValue(func() <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			lines <- input.Text()
		}
	}()
	return lines
})

// discardTyped keeps a late answer to one question from deciding the next, which nobody has read yet.
func discardTyped() {
	for {
		select {
		case _, ok := <-typed():
			if !ok {
				return
			}
		case <-time.After(10 * time.Millisecond):
			return
		}
	}
}
