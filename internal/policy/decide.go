// Package policy decides one action by its manifest. It is pure.
package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/shell"
	"github.com/rein-harness/rein/internal/task"
)

// maxEffectBytes bounds an effect key.
const maxEffectBytes = 1024

// Ruling is a decision, or else the facts that must be fetched before there can be one.
type Ruling struct {
	event.Decided
	Needs []event.Proposed
	// segments are the simple commands of a shell line.
	segments []shell.Segment
}

// Decide rules on an action. vars holds the facts fetched so far, and is left with the final arguments.
//
// The strictest matching outcome wins. An expression that fails, or a fact that cannot be had, denies.
func Decide(agent *manifest.Agent, t *task.Task, a *task.Action, vars *expr.Vars) Ruling {
	tool := agent.Tools[a.Tool]
	r := Ruling{Decided: event.Decided{Decision: event.Allow, Read: tool != nil && tool.ReadOnly, InWorkspace: tool != nil && tool.InWorkspace()}}
	switch {
	case a.Flaw != nil && (a.Final || a.Origin == event.FromHarness || tool != nil && tool.Allowed):
		r.Retryable = true
		return r.deny(a.Flaw.Code, a.Flaw.Reason)
	case a.Final:
		return r
	case tool == nil:
		return r.deny(event.CodeUnknownTool, unavailable(agent, a.Tool))
	case !tool.Allowed && a.Origin != event.FromHarness || tool.SelfRun && !a.SelfRun:
		return r.deny(event.CodeToolNotAllowed, unavailable(agent, a.Tool))
	case len(tool.AllowedTenants) > 0 && !slices.Contains(tool.AllowedTenants, vars.Principal.Tenant):
		return r.from(tool.Source).deny(event.CodeTenantNotAllowed, a.Tool+" is not available to this tenant.")
	case len(tool.AllowedRoles) > 0 && !slices.ContainsFunc(tool.AllowedRoles, func(role string) bool { return slices.Contains(vars.Principal.Roles, role) }):
		return r.from(tool.Source).deny(event.CodeRoleNotAllowed, "The user has no role that may use "+a.Tool+".")
	case a.SelfRun && !tool.SelfRun && tool.Builtin == "":
		return r.from(tool.Source).deny(event.CodeToolNotAllowed, a.Tool+" has a backend, so only Rein can run it.")
	case a.SelfRun && (tool.Effect != nil || len(tool.Inject) > 0):
		return r.from(tool.Source).deny(event.CodeToolNotAllowed, a.Tool+" has an effect key or injected arguments, so only Rein can run it.")
	}
	if r = r.arguments(tool, a, vars); r.Decision != event.Deny && tool.Builtin != "" {
		r = r.builtin(agent, t, a, vars)
	}
	if r.Decision == event.Deny {
		return r
	}
	if r = r.facts(tool, a, vars); r.Decision == event.Deny || r.Needs != nil {
		r.Effect, _ = effect(tool, vars) // the report matches a denial with a later success by it
		return r
	}
	var err error
	if r.Effect, err = effect(tool, vars); err != nil {
		return r.from(tool.Source).fail("the effect key", err)
	}
	r.Idempotent = tool.Idempotent && !tool.ReadOnly
	return r.rules(tool, vars).everySegment(tool, a, vars).grave(tool)
}

// unavailable says the same of a tool that is hidden as of one that does not exist.
func unavailable(agent *manifest.Agent, name string) string {
	names := make([]string, len(agent.Offered))
	for i, tool := range agent.Offered {
		names[i] = tool.Name
	}
	return fmt.Sprintf("There is no tool %q that you may use. The tools are: %s.", name, strings.Join(names, ", "))
}

func (r Ruling) from(source string) Ruling {
	r.Source = source
	return r
}

func (r Ruling) deny(rule, reason string) Ruling {
	r.Decision, r.Rule, r.Reason = event.Deny, rule, reason
	return r
}

// fail denies for an expression's error, which may quote a fact and so is kept from the model.
func (r Ruling) fail(what string, err error) Ruling {
	r.Detail = err.Error()
	return r.deny(event.CodeExpressionFailed, "The policy could not be applied to this call: "+what+" failed.")
}

// arguments checks the arguments and adds the injected ones.
func (r Ruling) arguments(tool *manifest.Tool, a *task.Action, vars *expr.Vars) Ruling {
	args, err := a.Asked(), error(nil)
	var members map[string]event.JSON
	if len(tool.Inject) > 0 {
		if json.Unmarshal(args, &members) != nil || members == nil {
			return r.deny(event.CodeInvalidArguments, "The arguments must be a JSON object.")
		}
		for name := range members {
			// Many backends match names in any letter case.
			if slices.ContainsFunc(tool.Inject, func(b manifest.Binding) bool { return strings.EqualFold(b.Name, name) }) {
				delete(members, name)
			}
		}
		if args, err = event.Marshal(members); err != nil {
			return r.fail("encoding the arguments", err)
		}
	}
	vars.Args = expr.NewDoc(args)
	if err := tool.Input.Validate(vars.Args); err != nil {
		r.Retryable = true
		return r.from(tool.Source).deny(event.CodeInvalidArguments, "The arguments do not match the tool's schema: "+err.Error())
	}
	if a.Hold != nil && a.Reply != nil && a.Reply.Args == nil {
		// A person's yes is to exactly what they were shown, so nothing is injected anew.
		args = a.Sent()
		vars.Args = expr.NewDoc(args)
	} else if members != nil {
		if args, err = bind(members, tool.Inject, vars); err != nil {
			return r.from(tool.Source).fail("inject", err)
		}
		vars.Args = expr.NewDoc(args)
	}
	if r.Digest, err = Digest(args); err != nil {
		return r.deny(event.CodeInvalidArguments, "The arguments cannot be read: "+err.Error())
	}
	if string(args) != string(a.Args) {
		r.Args = args
	}
	return r
}

// facts asks for those of the tool's facts that can be fetched now.
func (r Ruling) facts(tool *manifest.Tool, a *task.Action, vars *expr.Vars) Ruling {
	for _, fact := range tool.Facts {
		if got := a.Lookup(event.ForFact, fact.Name); got != nil && got.Status() != event.OK {
			r.Needs, r.Retryable = nil, got.Decision.Retryable || got.Outcome != nil && got.Outcome.Retryable
			return r.from(tool.Source).deny(event.CodeFactUnavailable, fmt.Sprintf("The fact %q, which the policy needs, could not be established. %s", fact.Name, got.Reason()))
		} else if got != nil || slices.ContainsFunc(fact.After, func(name string) bool { return vars.Facts[name] == nil }) {
			continue
		}
		need, err := Look(fact.Lookup, a, event.ForFact, fact.Name, vars)
		if err != nil {
			r.Needs = nil
			return r.from(tool.Source).fail("the fact "+fact.Name, err)
		}
		r.Needs = append(r.Needs, need)
	}
	return r
}

func (r Ruling) rules(tool *manifest.Tool, vars *expr.Vars) Ruling {
	var failed *Ruling
	for _, rule := range tool.Rules {
		matches, err := rule.When.Bool(vars)
		switch {
		case err != nil && failed == nil:
			// A rule that does deny has the better reason, so the rest are still tried.
			failed = new(r.from(rule.Source).fail("the rule "+rule.ID, err))
		case matches && err == nil && Strictness(rule.Then) > Strictness(r.Decision):
			r.Decision, r.Rule, r.Reason, r.Source = rule.Then, rule.ID, rule.Reason, rule.Source
		}
		if r.Decision == event.Deny {
			return r
		}
	}
	if failed != nil {
		return *failed
	}
	return r
}

// Strictness orders decisions, from allow to deny.
func Strictness(d event.Decision) int {
	return slices.Index([]event.Decision{event.Allow, event.NeedsConfirmation, event.NeedsApproval, event.Deny}, d)
}

func effect(tool *manifest.Tool, vars *expr.Vars) (string, error) {
	if tool.Effect == nil {
		return "", nil
	}
	key, err := tool.Effect.Text(vars)
	if err == nil && (key == "" || len(key) > maxEffectBytes) {
		return "", fmt.Errorf("the key has %d bytes, and must have 1 to %d", len(key), maxEffectBytes)
	}
	return key, err
}

// Look returns the harness's proposal of a read on behalf of an action.
func Look(lookup manifest.Lookup, a *task.Action, purpose event.Purpose, name string, vars *expr.Vars) (event.Proposed, error) {
	args, err := bind(map[string]event.JSON{}, lookup.Args, vars)
	return event.Proposed{Origin: event.FromHarness, Tool: lookup.Tool, Args: args, Parent: a.ID, Purpose: purpose, Name: name}, err
}

func bind(members map[string]event.JSON, bindings []manifest.Binding, vars *expr.Vars) (event.JSON, error) {
	for _, b := range bindings {
		value, err := b.Value.JSON(vars)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", b.Name, err)
		}
		members[b.Name] = value
	}
	return event.Marshal(members)
}

// Digest is the same for arguments that mean the same, however they are ordered and spelt.
func Digest(args event.JSON) (string, error) {
	canonical, err := expr.Canonical(args)
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:16]), err
}
