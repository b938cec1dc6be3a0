package manifest

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
)

// reasonCodes stand where a rule's id would, so no rule may take one.
var reasonCodes = []string{
	event.CodeUnknownTool, event.CodeToolNotAllowed, event.CodeRoleNotAllowed, event.CodeTenantNotAllowed,
	event.CodeInvalidArguments, event.CodeCutOff, event.CodeEmptyAnswer, event.CodeFactUnavailable,
	event.CodeExpressionFailed, event.CodeConfirmation, event.CodeApproval, event.CodeRejected, event.CodeExpired,
	event.CodeAlreadyRejected, event.CodeRateLimit,
	event.CodeRefused, event.CodeNoAnswer, event.CodeNotSent, event.CodeOutcomeLost, event.CodeTooLarge,
	event.CodeOtherArguments, event.CodeResolved,
	event.CodeAnswered, event.CodeMaxTurns, event.CodeMaxToolCalls, event.CodeMaxDuration, event.CodeMaxTaskTokens,
	event.CodeMaxCost, event.CodeMaxSameFailure, event.CodeAnswerRejected, event.CodeModelFailed,
	event.CodeUnknownEffect, event.CodeRepeatedFailure, event.CodeSpendingCap, event.CodeCancelled,
	event.CodeAgentUnavailable, event.CodeWorkspace, event.CodeSessionEnded,
	event.CodeOutOfScope, event.CodeMaxFiles, event.CodeHostNotAllowed, event.CodeQualityGate, event.CodeToolChanged,
	event.CodeFrozen, event.CodeBreakerOpen, event.CodePaused, event.CodeTimedOut,
}

var outcomes = map[string]event.Decision{"deny": event.Deny, "confirm": event.NeedsConfirmation, "approve": event.NeedsApproval}

func (c *compiler) rules(n *node) {
	ids := map[string]int{}
	for _, item := range c.list(n) {
		if !c.mapping(item, ruleKeys, "id", "when", "then", "reason") {
			continue
		}
		tools := c.selected(item.get("tools"))
		rule := &Rule{
			ID:     c.uniqueID(item.get("id"), ids),
			Reason: c.words(item.get("reason")),
			Source: c.source(item),
			When:   c.expression(item.get("when"), expr.Bool, scopesOf(tools)...),
			Then:   outcomes[c.choice(item.get("then"), "deny", "deny", "confirm", "approve")],
		}
		if slices.Contains(reasonCodes, rule.ID) {
			c.fail(item.get("id"), "%q is one of Rein's own reason codes; choose another id", rule.ID)
		}
		for _, d := range tools {
			d.Rules = append(d.Rules, rule)
		}
	}
}

// uniqueID reads an id and notes its line in taken.
func (c *compiler) uniqueID(n *node, taken map[string]int) string {
	id := c.identifier(n)
	if line, repeated := taken[id]; repeated {
		c.fail(n, "%q is already used on line %d", id, line)
	} else if id != "" {
		taken[id] = n.line
	}
	return id
}

// selected gives the tools that n lists, each once. With no list, it gives all that can run.
func (c *compiler) selected(n *node) []*definition {
	if n == nil {
		return slices.DeleteFunc(slices.Clone(c.tools), func(d *definition) bool { return d.denied })
	}
	var tools []*definition
	for _, item := range c.filledList(n) {
		for _, d := range c.named(item) {
			if !slices.Contains(tools, d) {
				tools = append(tools, d)
			}
		}
	}
	return tools
}

func scopesOf(tools []*definition) []expr.Scope {
	if len(tools) == 0 {
		return []expr.Scope{{Args: &expr.Shape{}, AnyFacts: true}}
	}
	scopes := make([]expr.Scope, len(tools))
	for i, d := range tools {
		scopes[i] = d.scope
	}
	return scopes
}

// statesRisk reports whether a manifest itself says when a tool needs a person, in place of the default.
func statesRisk(tool *node) bool {
	return tool.get("requires_confirmation") != nil || tool.get("requires_approval") != nil || tool.get("risk") != nil
}

// MayHold reports whether a call can be held for a person.
func (t *Tool) MayHold() bool {
	return t.Guarded || slices.ContainsFunc(t.Rules, func(r *Rule) bool { return r.Then != event.Deny })
}

// requirements turns a tool's risk and what it requires into its first rules.
func (c *compiler) requirements(d *definition) {
	require := func(n *node, id, reason string, then event.Decision) {
		if n == nil {
			return
		}
		if always, constant := truth[strings.ToLower(n.text)]; constant {
			if !always {
				return
			}
			n = &node{kind: n.kind, path: n.path, line: n.line, text: strconv.FormatBool(always)}
		}
		d.Rules = append(d.Rules, &Rule{ID: id, Reason: reason, Source: c.source(n), When: c.expression(n, expr.Bool, d.scope), Then: then})
	}
	risk := "high"
	if d.ReadOnly {
		risk = "low"
	} else if d.node.get("command") != nil && !c.online {
		risk, d.Guarded = "medium", !statesRisk(d.node) // it cannot leave the workspace
	}
	risk = c.choice(d.node.get("risk"), risk, "low", "medium", "high")
	confirmation, approval := d.node.get("requires_confirmation"), d.node.get("requires_approval")
	require(confirmation, event.CodeConfirmation, "This action needs the user's confirmation.", event.NeedsConfirmation)
	require(approval, event.CodeApproval, "This action needs an approver's consent.", event.NeedsApproval)
	if risk == "high" && confirmation == nil && approval == nil {
		always := &node{kind: yaml.ScalarNode, text: "true", line: d.node.line}
		require(always, event.CodeApproval, "This action is high-risk, so it needs an approver's consent.", event.NeedsApproval)
	}
}
