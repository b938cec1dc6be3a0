package task

import (
	"time"

	"github.com/rein-harness/rein/internal/event"
)

// Summary is a task as a list shows it.
type Summary struct {
	ID           string       `json:"id"`
	Status       event.Status `json:"status"`
	Tenant       string       `json:"tenant"`
	User         string       `json:"user"`
	Agent        string       `json:"agent"`
	AgentVersion string       `json:"agent_version"`
	Conversation string       `json:"conversation,omitempty"`
	Workspace    string       `json:"workspace,omitempty"`
	Created      time.Time    `json:"created"`
	Updated      time.Time    `json:"updated"`
}

// View is a task as users get it.
type View struct {
	Summary
	Answer    string        `json:"answer"`
	Report    *event.Report `json:"report"`
	Usage     event.Spend   `json:"usage"`
	Approvals []Approval    `json:"approvals"`
	Ticket    string        `json:"ticket,omitempty"`
	// Action is all that the gatekeeper answers to an outside action.
	Action *Outcome `json:"action,omitzero"`
	// Truncated marks a notice from which all but the summary was left out, for its size.
	Truncated bool `json:"truncated,omitzero"`
}

// Approval is a held action as the person who must decide it sees it.
type Approval struct {
	ID      string     `json:"id"`
	Level   string     `json:"level"`
	Tool    string     `json:"tool"`
	Args    event.JSON `json:"args"`
	Reason  string     `json:"reason"`
	Preview event.JSON `json:"preview,omitzero"`
	Expires time.Time  `json:"expires"`
	Task    string     `json:"task"`
	Tenant  string     `json:"tenant"`
	User    string     `json:"user"`
	Agent   string     `json:"agent"`
}

// The levels of a hold.
const (
	LevelConfirmation = "confirmation"
	LevelApproval     = "approval"
)

// Summary returns the task as a list shows it.
func (t *Task) Summary() Summary {
	s := Summary{t.Task, t.Status, t.Tenant, t.User, t.Agent, t.AgentVersion, t.Conversation, "", t.Created, t.Updated}
	if t.Exclusive() {
		s.Workspace = t.Workspace.Root
	}
	return s
}

// View returns the task as users get it.
func (t *Task) View() *View {
	v := &View{Summary: t.Summary(), Usage: t.Spend, Approvals: t.Approvals()}
	if t.End != nil {
		v.Answer, v.Report, v.Ticket = t.End.Answer, &t.End.Report, t.End.Ticket
	}
	return v
}

// Approvals lists the task's held actions.
func (t *Task) Approvals() []Approval {
	var list []Approval
	for _, a := range t.Open {
		if a.Phase == Held {
			list = append(list, t.approval(a))
		}
	}
	return list
}

// Level is that of the action's latest hold.
func (a *Action) Level() string {
	if a.Hold.Decision == event.NeedsConfirmation {
		return LevelConfirmation
	}
	return LevelApproval
}

func (t *Task) approval(a *Action) Approval {
	return Approval{a.Hold.Approval, a.Level(), a.Tool, a.Sent(), a.Hold.Reason, a.Hold.Preview, a.Hold.Expires, t.Task, t.Tenant, t.User, t.Agent}
}
