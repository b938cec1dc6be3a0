package cli

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/client"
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
		Use: `run "request"`, Short: "Run one task, and show its steps", Args: operands(1, math.MaxInt),
		Long: "Run one task, and show its steps.\n\nIt exits 0 for completed, 1 for any other end, 2 for a bad command or manifest,\nand 3 if the task waits for a person and there is no terminal to ask at.",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var bundle manifest.Bundle
			var agent *manifest.Agent
			if ask.Agent == "" {
				if bundle, agent, err = from.runnable(cmd.Context()); err != nil {
					return err
				}
				ask.Agent = agent.Name
			}
			began, named := time.Now(), ask.ID != ""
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
					applied, err := s.Apply(ctx, bundle, false)
					if ask.Agent = applied.Name + "@" + applied.Pin; api.Forbidden.Has(err) {
						return errors.New("only the administrator may run a file: name a published agent with --agent")
					} else if err != nil {
						return err
					}
					if s.hosted && !named {
						if view := interrupted(ctx, s.Acting(as), applied, ask, began); view != nil {
							show.Printf(a.err, "  continue  %s, which had the same request and was interrupted\n", show.Line(view.ID))
							return a.watch(ctx, s, view)
						}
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

// interrupted returns the task that an earlier command left unfinished in this workspace with this very request, or nil.
// A new one would wait for it to finish, and then do the same work again.
func interrupted(ctx context.Context, c client.Client, on api.Applied, ask api.Submission, began time.Time) *task.View {
	if on.Workspace == "" {
		return nil
	}
	recent, _ := client.Call[[]task.Summary](ctx, c, http.MethodGet, "/v1/tasks?limit=1000", nil) // submitting reports a failure
	for _, t := range recent {
		// It has been going on since the services started, and may have ended already.
		unfinished := t.Created.Before(began) && (!t.Status.Ended() || t.Updated.After(began))
		mine := t.User == c.As.User && t.Tenant == cmp.Or(c.As.Tenant, api.LocalTenant) && t.Conversation == ask.Conversation
		if !unfinished || !mine || t.Workspace != on.Workspace || t.AgentVersion != on.Version {
			continue
		}
		if events, _ := c.Events(ctx, t.ID); len(events) > 0 && task.Replay(events[:1]).Input == ask.Input {
			return &task.View{Summary: t}
		}
	}
	return nil
}
