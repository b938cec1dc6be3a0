package manifest

// section lists the keys of one kind of mapping. To add a key, list it here, read it where the
// section is compiled, and describe it in schemas/manifest.schema.json and docs/manifest.md.
type section struct {
	keys []string
	// unsupported keys belong to the format, but name features that this version lacks.
	unsupported []string
}

var (
	agentKeys = section{keys: []string{
		"name", "instructions", "model", "turn_policy", "tools", "rules", "answer", "limits", "webhook", "inbound",
		"scope", "quality_gates", "sandbox", "observability", "trip_wires",
	}}
	modelKeys = section{keys: []string{
		"provider", "name", "base_url", "api_key", "max_output_tokens", "timeout", "stream",
		"structured_output", "context_window", "price", "params", "fallback", "turns",
	}}
	priceKeys  = section{keys: []string{"input", "cached_input", "cache_write", "output"}}
	turnKeys   = section{keys: []string{"calls", "answer"}}
	callKeys   = section{keys: []string{"tool", "args"}}
	policyKeys = section{keys: []string{
		"max_turns", "max_tool_calls", "max_duration", "max_task_tokens", "max_cost_usd",
		"max_retries", "max_parallel_tools", "max_same_failure", "max_files_changed", "approval_timeout",
	}}
	toolsKeys = section{keys: []string{"allow", "deny", "define", "mcp"}}
	toolKeys  = section{
		keys: []string{
			"description", "read_only", "idempotent", "risk", "input", "output", "inject", "facts",
			"requires_confirmation", "requires_approval", "effect", "effect_lifetime", "reconcile", "preview",
			"verify", "timeout", "retry", "allowed_roles", "allowed_tenants", "rate_limit", "concurrency",
			"http", "result", "command", "env", "worker", "self_run", "audit_level",
		},
		unsupported: []string{"agent", "compensate", "untrusted_output"},
	}
	lookupKeys      = section{keys: []string{"tool", "args"}}
	reconcileKeys   = section{keys: []string{"tool", "args", "happened", "settle"}}
	checkKeys       = section{keys: []string{"expect", "reason"}}
	httpKeys        = section{keys: []string{"method", "url", "headers"}}
	rateKeys        = section{keys: []string{"max", "every", "per"}}
	concurrencyKeys = section{keys: []string{"max", "per"}}
	ruleKeys        = section{keys: []string{"id", "tools", "when", "then", "reason"}}
	answerKeys      = section{keys: []string{"schema", "checks"}}
	limitKeys       = section{keys: []string{"id", "per", "tools", "max", "every", "sum", "concurrent", "max_cost_usd"}}
	webhookKeys     = section{keys: []string{"url", "secret"}}

	scopeKeys         = section{keys: []string{"allowed_paths", "read_only_paths", "deny_paths", "allowed_hosts"}}
	gateKeys          = section{keys: []string{"command", "on_fail", "timeout"}}
	sandboxKeys       = section{keys: []string{"network", "read", "env", "memory"}}
	observabilityKeys = section{keys: []string{"trace"}}
)

const notSupported = "not supported by this version"
