package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/show"
	"github.com/rein-harness/rein/internal/task"
)

func (a *app) export() *cobra.Command {
	var tenant, dir string
	cmd := &cobra.Command{Use: "export TASK", Short: "Write a task's plan, progress and decisions to files", Args: operands(1, 1), RunE: func(cmd *cobra.Command, args []string) error {
		files := []string{filepath.Join(dir, "plan.md"), filepath.Join(dir, "progress.json"), filepath.Join(dir, "decisions.jsonl")}
		if old, _ := os.ReadFile(files[0]); !bytes.HasPrefix(old, []byte(show.PlanMark)) {
			if i := slices.IndexFunc(files, func(file string) bool { _, err := os.Lstat(file); return err == nil }); i >= 0 {
				return usagef("%s exists already, and is not from an export: choose another folder with --dir", files[i])
			}
		}
		return a.with(cmd.Context(), withAuditor, func(s *session) error {
			events, err := s.Acting(event.Principal{Tenant: tenant}).Events(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			contents, err := exported(events)
			if err == nil {
				err = os.MkdirAll(cmp.Or(dir, "."), 0o750)
			}
			for i := 0; err == nil && i < len(files); i++ {
				err = renameio.WriteFile(files[i], contents[i], 0o600)
			}
			if err != nil {
				return err
			}
			return a.print(map[string][]string{"files": files}, func() {
				show.Printf(a.out, "%s\n", show.Line(fmt.Sprintf("Wrote %s, %s and %s.", files[0], files[1], files[2])))
			})
		})
	}}
	cmd.Flags().StringVar(&dir, "dir", ".", "the `folder` to write to")
	tenantFlag(cmd, &tenant)
	return cmd
}

// progress is where a task stands.
type progress struct {
	task.Summary
	Request string `json:"request"`
	task.Plan
	Current   string          `json:"current_step"`
	Changes   []event.Change  `json:"changed_files"`
	Gates     []event.Gate    `json:"gates"`
	Usage     event.Spend     `json:"usage"`
	Limits    event.Limits    `json:"limits"`
	Approvals []task.Approval `json:"approvals"`
	Report    *event.Report   `json:"report"`
}

// exported returns a task's plan, progress and decisions.
func exported(events []*event.Event) ([][]byte, error) {
	t := task.Replay(events)
	if t == nil {
		return nil, errors.New("the task's events do not hold its admission")
	}
	var page bytes.Buffer
	show.Plan(&page, t)
	plan, view := t.Plan(), t.View()
	state, err := json.Marshal(
		progress{view.Summary, t.Input, plan, plan.Current(), t.Work.Changes, t.Work.Gates, t.Spend, t.Limits, view.Approvals, view.Report},
		jsontext.WithIndent("  "), json.Deterministic(true),
	)
	var lines []byte
	for _, d := range decisions(events) {
		line, bad := event.Marshal(d)
		lines, err = append(append(lines, line...), '\n'), errors.Join(err, bad)
	}
	return [][]byte{page.Bytes(), append(show.JSON(state), '\n'), show.JSON(lines)}, err
}

// decision is one ruling of the gatekeeper. A hold, and the ruling that follows it, name who answered.
type decision struct {
	Time       time.Time      `json:"time"`
	Action     string         `json:"action"`
	Origin     event.Origin   `json:"origin"`
	Tool       string         `json:"tool"`
	Args       event.JSON     `json:"args,omitzero"`
	Decision   event.Decision `json:"decision"`
	Rule       string         `json:"rule"`
	Source     string         `json:"source"`
	Reason     string         `json:"reason"`
	ApprovedBy string         `json:"approved_by,omitempty"`
	RejectedBy string         `json:"rejected_by,omitempty"`
	Comment    string         `json:"comment,omitempty"`
}

func decisions(events []*event.Event) (all []*decision) {
	// latest holds each action's last ruling, or its proposal until there is one.
	latest := map[string]*decision{}
	for _, e := range events {
		last := latest[e.Action]
		switch d := e.Data.(type) {
		case *event.Proposed:
			latest[e.Action] = &decision{Action: e.Action, Origin: d.Origin, Tool: d.Tool, Args: d.Args}
		case *event.Approval:
			if last == nil {
				continue
			}
			if last.Comment = d.Comment; d.Decision == event.Approve {
				last.ApprovedBy = d.By
			} else {
				last.RejectedBy = d.By
			}
		case *event.Decided:
			if last == nil {
				continue
			}
			next := *last
			next.Time, next.Decision, next.Rule, next.Source, next.Reason = e.Time, d.Decision, d.Rule, d.Source, d.Reason
			if d.Args != nil {
				next.Args = d.Args
			}
			if d.Approval != "" {
				next.ApprovedBy, next.RejectedBy, next.Comment = "", "", "" // a new hold awaits its own answer
			}
			latest[e.Action], all = &next, append(all, &next)
		}
	}
	return all
}
