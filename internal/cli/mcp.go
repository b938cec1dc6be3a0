package cli

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/mcpserver"
	"github.com/rein-harness/rein/internal/show"
	"github.com/rein-harness/rein/internal/task"
	"github.com/rein-harness/rein/internal/wait"
)

func (a *app) mcp() *cobra.Command {
	var from source
	d := &desk{app: a}
	cmd := &cobra.Command{
		Use: "mcp", Short: "Offer an agent's tools to an MCP client, on standard input and output", Args: cobra.NoArgs,
		Long: "Offer an agent's tools to an MCP client, on standard input and output.\n\nIt joins a running system, or starts the embedded one. Decide held calls in another\nterminal, with `rein approvals` and `rein approve`.",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			d.life = cmd.Context()
			if d.agent == "" {
				if d.bundle, d.compiled, err = from.load(d.life); err != nil {
					return err
				}
			}
			if a.token == "" {
				d.as.User, d.as.Roles = cmp.Or(d.as.User, localUser), append(d.as.Roles, api.RoleAgent)
			}
			defer d.close()
			if _, err := d.Tools(d.life); err != nil { // a wrong name or token shows now, and not at the first call
				return err
			}
			err = mcpserver.New().Run(mcpserver.At(d.life, d), &mcp.StdioTransport{})
			if errors.Is(err, context.Canceled) {
				return nil
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&from.file, "file", "f", "", "the manifest (default .agent/harness.yaml, then harness.yaml)")
	workspaceFlag(cmd, &from.workspace)
	flags.StringVar(&d.agent, "agent", "", "offer an agent that has been applied, in place of a file")
	flags.StringVar(&d.conversation, "conversation", "", "the conversation that the calls belong to (default one for the user and the agent)")
	flags.StringVar(&d.as.Tenant, "tenant", "", `the calls' tenant (default "`+api.LocalTenant+`")`)
	flags.StringVar(&d.as.User, "user", "", `the calls' user (default "`+localUser+`")`)
	flags.StringArrayVar(&d.as.Roles, "role", nil, "a role of that user, beside "+api.RoleAgent+"; repeat for more")
	cmd.MarkFlagsMutuallyExclusive("agent", "file")
	return cmd
}

// desk is the way from `rein mcp` to an agent. It outlasts the system that it has joined, which may be another command's.
type desk struct {
	*app
	life         context.Context
	as           event.Principal
	conversation string
	// agent is a published one. Without it, bundle is published to each system.
	agent    string
	bundle   manifest.Bundle
	compiled *manifest.Agent

	mu   sync.Mutex
	link *link
	// task is the one that had the latest call.
	task atomic.Pointer[string]
}

// link is a session, and the agent's name there.
type link struct {
	*session
	agent string
}

// current returns the link, or a new one in place of a broken one.
func (d *desk) current(broken *link) (*link, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.link != nil && (d.link != broken || d.link.hosted) {
		return d.link, nil
	}
	s, err := d.open(d.life, event.Services)
	if err != nil {
		return nil, err
	}
	l := &link{s, d.agent}
	if d.compiled != nil {
		if s.hosted {
			d.warnUnset(d.compiled)
		}
		// The agent that other users of a running system get stays as it is.
		applied, err := s.Apply(d.life, d.bundle, false)
		if api.Forbidden.Has(err) {
			err = errors.New("only the administrator may offer a file: name a published agent with --agent")
		}
		if err != nil {
			s.close()
			return nil, err
		}
		l.agent = applied.Name + "@" + applied.Pin
	}
	d.link = l
	return l, nil
}

func (d *desk) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.link == nil {
		return
	}
	defer d.link.close()
	if id := d.task.Load(); id != nil {
		if err := d.finish(context.WithoutCancel(d.life), d.link.Acting(d.as), *id); err != nil {
			show.Printf(d.err, "rein: %s may keep its workspace until it has been idle: %s\n", *id, show.Line(err.Error()))
		}
	}
}

// finish ends a session that has a workspace, so that its gates run now and the next task need not wait.
func (d *desk) finish(ctx context.Context, c client.Client, id string) error {
	view, err := c.Task(ctx, id, 0)
	if err != nil || view.Workspace == "" || view.Status.Ended() {
		return err
	}
	for view, err = c.Steer(ctx, id, "cancel", api.Cancel{Finish: true}); err == nil && !view.Status.Ended(); {
		view, err = c.Task(ctx, id, time.Minute)
	}
	if err == nil {
		show.Task(d.err, view)
	}
	return err
}

// ask makes a request, and makes it again on the next system only if the last took no connection.
func ask[T any](d *desk, request func(c client.Client, agent string) (T, error)) (answer T, _ error) {
	var broken *link
	for deadline := time.Now().Add(folderWait); ; {
		l, err := d.current(broken)
		if err == nil {
			broken = l
			answer, err = request(l.Acting(d.as), l.agent)
		}
		op, ok := errors.AsType[*net.OpError](err)
		if !ok || op.Op != "dial" || d.server != "" || time.Now().After(deadline) || wait.For(d.life, 20*time.Millisecond) != nil {
			return answer, err
		}
	}
}

func (d *desk) Tools(ctx context.Context) ([]mcpserver.Tool, error) {
	type listed struct {
		Result struct {
			Tools []mcpserver.Tool `json:"tools"`
		} `json:"result"`
		Error *struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	answer, err := ask(d, func(c client.Client, agent string) (listed, error) {
		path := "/mcp/" + url.PathEscape(agent) + "?conversation=" + url.QueryEscape(d.conversation)
		return client.Call[listed](ctx, c, http.MethodPost, path, event.JSON(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
	})
	if answer.Error != nil {
		err = errors.New(answer.Error.Message)
	}
	return answer.Result.Tools, err
}

func (d *desk) Act(ctx context.Context, tool string, args event.JSON) (*task.Outcome, error) {
	outcome, err := ask(d, func(c client.Client, agent string) (*task.Outcome, error) {
		return c.Act(ctx, api.Act{Agent: agent, Tool: tool, Args: args, Conversation: cmp.Or(d.conversation, mcpserver.Conversation(agent))})
	})
	if err == nil {
		d.task.Store(&outcome.Task)
	}
	for err == nil && outcome.Status == task.StatusRunning && d.life.Err() == nil {
		path := "/v1/actions/" + url.PathEscape(outcome.ID) + "?wait=10s"
		outcome, err = ask(d, func(c client.Client, _ string) (*task.Outcome, error) {
			return client.Call[*task.Outcome](ctx, c, http.MethodGet, path, nil)
		})
		if err != nil && api.Lasting(err) {
			err = errors.New(err.Error()) // no refusal now can say that it did not run
		}
	}
	return outcome, err
}
