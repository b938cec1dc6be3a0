package manifest

import (
	"slices"
	"strings"
	"time"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/spelling"
)

var providers = []string{OpenAI, Anthropic, Script}

// ownParams are the fields of a request that Rein sets, with the key to use in their place.
var ownParams = map[string]string{
	"model": "name", "messages": "", "system": "instructions", "tools": "", "functions": "", "function_call": "",
	"n": "", "stream": "stream", "response_format": "answer.schema",
	"max_tokens": "max_output_tokens", "max_completion_tokens": "max_output_tokens",
}

// misplaced are keys that must not go to a provider by mistake, with the key that was meant.
var misplaced = map[string]string{
	"url": "base_url", "endpoint": "base_url", "api_base": "base_url", "api_url": "base_url",
	"key": "api_key", "token": "api_key", "model_name": "name", "instructions": "instructions, at the top level",
}

// mainModel compiles the manifest's model, then applies the PROVIDER/NAME of the command line.
func (c *compiler) mainModel(n *node, override string) {
	m := c.model(n, override != "")
	at := n
	if at == nil || override != "" {
		at = &node{path: "--model " + override, line: 1}
	}
	if override != "" {
		m = c.overrideModel(m, at, override)
	}
	c.agent.Model = m
	c.needPrice(m, at)
	if fallback := n.get("fallback"); fallback != nil {
		if nested := fallback.get("fallback"); nested != nil {
			c.fail(nested, "a fallback cannot have a fallback")
		}
		if m != nil {
			m.Fallback = c.model(fallback, false)
			c.needPrice(m.Fallback, fallback)
		}
	}
}

func newModel() *Model { return &Model{MaxOutputTokens: 4096, Timeout: 2 * time.Minute} }

func (c *compiler) overrideModel(m *Model, at *node, override string) *Model {
	provider, name, _ := strings.Cut(override, "/")
	provider = strings.ToLower(provider)
	if !slices.Contains(providers, provider) || name == "" && provider != Script {
		c.fail(at, "must be PROVIDER/NAME, where the provider is openai (any compatible server), anthropic or script")
		return nil
	}
	if m == nil {
		m = newModel()
	}
	if m.Provider != "" && m.Provider != provider {
		*m = Model{MaxOutputTokens: m.MaxOutputTokens, Timeout: m.Timeout, Stream: m.Stream}
	}
	if m.Name != "" && m.Name != Template(name) {
		m.Price = nil
	}
	m.Provider, m.Name = provider, Template(name)
	if provider == Script && len(m.Turns) == 0 {
		c.fail(at, "the script provider needs model.turns in the manifest")
	}
	return m
}

func (c *compiler) needPrice(m *Model, at *node) {
	if c.agent.CostStated && m != nil && m.Name != "" && len(m.Name.Variables()) == 0 && m.PriceOf(string(m.Name)) == nil {
		c.fail(at, "max_cost_usd cannot be enforced, because %q has no built-in price; state price: {input, output} in USD per million tokens", m.Name)
	}
}

// model compiles all but the fallback. With overridden, the provider and name may be left out.
func (c *compiler) model(n *node, overridden bool) *Model {
	if n == nil {
		return nil
	}
	if !n.isMapping() {
		c.mustBe(n, "a mapping such as {provider: openai, name: gpt-5}")
		return nil
	}
	m := newModel()
	m.Provider = c.choice(n.get("provider"), "", providers...)
	m.Name = c.template(n.get("name"))
	m.BaseURL = c.url(n.get("base_url"))
	m.APIKey = c.secret(n.get("api_key"))
	m.MaxOutputTokens = int64(c.count(n.get("max_output_tokens"), int(m.MaxOutputTokens), 1))
	m.ContextWindow = int64(c.count(n.get("context_window"), 0, 1024))
	m.Timeout = c.duration(n.get("timeout"), m.Timeout, time.Millisecond)
	m.Stream = c.flag(n.get("stream"))
	if stated := n.get("structured_output"); stated != nil {
		m.StructuredOutput = new(c.flag(stated))
	}
	m.Price = c.price(n.get("price"), m.Provider)
	m.Params = c.params(n)
	turns := n.get("turns")
	for _, turn := range c.filledList(turns) {
		m.Turns = append(m.Turns, c.turn(turn))
	}
	switch {
	case m.Provider == Script && turns == nil:
		c.fail(n, `the script provider needs "turns"`)
	case m.Provider != Script && m.Provider != "" && turns != nil:
		c.fail(turns, "only the script provider plays turns")
	case overridden:
	case n.get("provider") == nil:
		c.fail(n, `needs "provider": openai, anthropic or script`)
	case m.Provider != Script && m.Provider != "" && n.get("name") == nil:
		c.fail(n, `needs "name"`)
	}
	return m
}

// params gathers the model's unknown keys and its params.
func (c *compiler) params(model *node) map[string]event.JSON {
	var params map[string]event.JSON
	pass := func(item *node) {
		instead, own := ownParams[item.key]
		switch {
		case own && instead != "":
			c.fail(item, "Rein sets this itself; use %s", instead)
		case own:
			c.fail(item, "Rein sets this itself")
		case params[item.key] != nil:
			c.fail(item, "is also set outside params")
		case params == nil:
			params = map[string]event.JSON{item.key: c.json(item)}
		default:
			params[item.key] = c.json(item)
		}
	}
	for _, item := range model.items {
		_, slip := spelling.Nearest(item.key, modelKeys.keys)
		switch {
		case slices.Contains(modelKeys.keys, item.key):
		case slip:
			c.unknownKey(model, item, modelKeys.keys)
		case misplaced[item.key] != "":
			c.fail(item, "would be sent to the provider; use %s, or put it under params", misplaced[item.key])
		case slices.Contains(policyKeys.keys, item.key):
			c.fail(item, "belongs under turn_policy")
		default:
			pass(item)
		}
	}
	for _, item := range c.entries(model.get("params")) {
		pass(item)
	}
	return params
}

func (c *compiler) turn(n *node) ScriptTurn {
	var turn ScriptTurn
	calls, answer := n.get("calls"), n.get("answer")
	if c.mapping(n, turnKeys); (calls == nil) == (answer == nil) {
		c.fail(n, `needs either "calls" or "answer"`)
	}
	for _, item := range c.filledList(calls) {
		if !c.mapping(item, callKeys, "tool") {
			continue
		}
		// A script stands in for a model, so it may call any tool with any arguments.
		call := ScriptCall{Tool: c.words(item.get("tool")), Args: event.JSON("{}")}
		if args := item.get("args"); args != nil && !args.isNull() {
			call.Args = c.json(args)
		}
		turn.Calls = append(turn.Calls, call)
	}
	if answer.isMapping() || answer.isList() {
		turn.Answer = string(c.json(answer))
	} else {
		turn.Answer = c.text(answer)
	}
	return turn
}
