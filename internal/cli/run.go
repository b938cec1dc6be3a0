package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/show"
	"github.com/rein-harness/rein/internal/task"
)

// localUser is whose task `rein run` opens, unless told otherwise.
const localUser = "local"

func (a *app) run() *cobra.Command {
	var (
		from source
		ask  api.Submission
		as   event.Principal
	)
	cmd := &cobra.Command{
		Use: `run "request"`, Short: "Run one task, and show its steps", Args: cobra.MinimumNArgs(1),
		Long: "Run one task, and show its steps.\n\nIt exits 0 for completed, 1 for any other end, 2 for a bad command or manifest,\nand 3 if the task waits for a person and there is no terminal to ask at.",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var bundle manifest.Bundle
			var agent *manifest.Agent
			if ask.Agent == "" {
				if bundle, agent, err = from.runnable(); err != nil {
					return err
				}
				ask.Agent = agent.Name + "@" + agent.Version
			}
			ask.Input, ask.ID = strings.Join(args, " "), cmp.Or(ask.ID, event.NewID("tsk_"))
			if err := ask.Check(); err != nil {
				return err
			}
			if a.token == "" {
				as.User = cmp.Or(as.User, localUser)
			}
			ctx := cmd.Context()
			return a.with(ctx, event.Services, func(s *session) error {
				if agent != nil {
					if s.hosted {
						a.warnUnset(agent)
					}
					// The agent that other users of a running system get stays as it is.
					if _, err := s.Apply(ctx, bundle, false); err != nil {
						return err
					}
				}
				view, err := s.Acting(as).Submit(ctx, ask)
				if err != nil {
					return err
				}
				return a.watch(ctx, s, view)
			})
		},
	}
	from.flags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&ask.Agent, "agent", "", "run an agent that has been applied, in place of a file")
	flags.StringVar(&ask.ID, "id", "", "the task's id; the same request with it is the same task")
	flags.StringVar(&ask.Conversation, "conversation", "", "the conversation that the task continues")
	flags.StringVar(&as.Tenant, "tenant", "", `the task's tenant (default "`+api.LocalTenant+`")`)
	flags.StringVar(&as.User, "user", "", `the task's user (default "`+localUser+`")`)
	flags.StringArrayVar(&as.Roles, "role", nil, "a role of that user; repeat for more")
	cmd.MarkFlagsMutuallyExclusive("agent", "file")
	return cmd
}

// watcher follows one task at the terminal.
type watcher struct {
	*app
	s     *session
	owner event.Principal
	id    string
	steps show.Steps
	seen  string
	input *bufio.Reader
}

// watch shows a task's steps until it ends, or waits for a person who is not there. An interrupt cancels it.
func (a *app) watch(ctx context.Context, s *session, view *task.View) error {
	w := &watcher{app: a, s: s, owner: event.Principal{Tenant: view.Tenant, User: view.User}, id: view.ID, steps: show.Steps{W: a.err}}
	if term.IsTerminal(int(os.Stdin.Fd())) { //nolint:gosec // a file descriptor is small
		w.input = bufio.NewReader(os.Stdin)
	}
	view, err := w.follow(ctx)
	if ctx.Err() != nil {
		show.Printf(a.err, "\nCancelling. Interrupt again to leave at once.\n")
		ctx, w.input = context.WithoutCancel(ctx), nil
		if _, err = s.Acting(w.owner).Steer(ctx, w.id, "cancel", api.Cancel{}); err == nil || api.Conflict.Has(err) {
			view, err = w.follow(ctx)
		}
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
		case view.Status.Ended() || view.Status == event.Held && w.input == nil:
			return view, nil
		case view.Status == event.Held:
			if failures = 0; w.ask(ctx, view.Approvals[0]) != nil && ctx.Err() == nil {
				w.input = nil
			}
		}
	}
}

// rest shows steps until the task is not running, and returns it.
func (w *watcher) rest(ctx context.Context) (*task.View, error) {
	c := w.s.Acting(w.owner)
	step := func(e *event.Event) bool {
		w.steps.Show(e)
		w.seen = e.ID
		return e.Type != event.TaskWaiting
	}
	view, err := c.Task(ctx, w.id, 0)
	if err != nil || view.Status == event.Held && w.seen != "" {
		return view, err
	}
	if err := c.Follow(ctx, w.id, w.seen, step); err != nil {
		return nil, err
	}
	return c.Task(ctx, w.id, 0)
}

func (w *watcher) rejoin(ctx context.Context) error {
	if err := nap(ctx, 250*time.Millisecond); err != nil || w.s.hosted {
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
	show.Hold(w.err, hold)
	show.Printf(w.err, "  %s [y/N] ", question)
	lines := make(chan string, 1)
	go func(input *bufio.Reader) {
		if line, err := input.ReadString('\n'); err == nil {
			lines <- line
		}
		close(lines)
	}(w.input)
	answer := api.Answer{ID: hold.ID, Decision: event.Reject}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case line, ok := <-lines:
		if !ok {
			return errors.New("the terminal has closed")
		}
		if word := strings.ToLower(strings.TrimSpace(line)); word == "y" || word == "yes" {
			answer.Decision = event.Approve
		}
	}
	_, err := c.Answer(ctx, answer)
	if err != nil {
		show.Printf(w.err, "  %s\n", show.Line(err.Error()))
	}
	if api.Forbidden.Has(err) {
		return err
	}
	return nil
}
