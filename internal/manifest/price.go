package manifest

import "regexp"

// anthropicWrite is what Anthropic charges to write to its five-minute cache, relative to input.
const anthropicWrite = 1.25

// listPrices are the makers' standard prices, and DeepSeek's at peak hours.
var listPrices = map[string]Price{
	"gpt-4o":       plain(2.5, 1.25, 10),
	"gpt-4o-mini":  plain(0.15, 0.075, 0.6),
	"gpt-4.1":      plain(2, 0.5, 8),
	"gpt-4.1-mini": plain(0.4, 0.1, 1.6),
	"gpt-4.1-nano": plain(0.1, 0.025, 0.4),
	"gpt-5":        plain(1.25, 0.125, 10),
	"gpt-5-mini":   plain(0.25, 0.025, 2),
	"gpt-5-nano":   plain(0.05, 0.005, 0.4),
	"gpt-5.1":      plain(1.25, 0.125, 10),
	"gpt-5.2":      plain(1.75, 0.175, 14),
	"gpt-5.4":      plain(2.5, 0.25, 15),
	"gpt-5.4-mini": plain(0.75, 0.075, 4.5),
	// This snapshot costs more than the name that it dates.
	"gpt-4o-2024-05-13": plain(5, 5, 15),

	"claude-haiku-4-5":  claude(1, 0.1, 5),
	"claude-sonnet-4-5": claude(3, 0.3, 15),
	"claude-sonnet-4-6": claude(3, 0.3, 15),
	"claude-sonnet-5":   claude(2, 0.2, 10),
	"claude-sonnet-5-5": claude(2, 0.2, 10),
	"claude-opus-4-5":   claude(5, 0.5, 25),
	"claude-opus-4-6":   claude(5, 0.5, 25),
	"claude-opus-4-7":   claude(5, 0.5, 25),
	"claude-opus-4-8":   claude(5, 0.5, 25),
	"claude-opus-5":     claude(5, 0.5, 25),
	"claude-opus-5-5":   claude(4, 0.2, 20),
	"claude-fable-5":    claude(10, 1, 50),
	"claude-fable-5-1":  claude(10, 0.25, 50),

	"deepseek-flash":  plain(0.3, 0.006, 1.2),
	"deepseek-v4-pro": plain(1.32, 0.044, 3.96),
}

func plain(input, cached, output float64) Price { return Price{input, cached, input, output} }

func claude(input, cached, output float64) Price {
	return Price{input, cached, input * anthropicWrite, output}
}

var dateSuffix = regexp.MustCompile(`-(20\d{6}|20\d\d-\d\d-\d\d)$`)

// PriceOf gives the stated price, or else the built-in price of the model's resolved name.
// It gives nil when the price is unknown. A script is free.
func (m *Model) PriceOf(resolvedName string) *Price {
	if m.Price != nil {
		return m.Price
	}
	if m.Provider == Script {
		return &Price{}
	}
	if price, ok := listPrices[resolvedName]; ok {
		return &price
	}
	if price, ok := listPrices[dateSuffix.ReplaceAllString(resolvedName, "")]; ok {
		return &price
	}
	return nil
}

func (c *compiler) price(n *node, provider string) *Price {
	if !c.mapping(n, priceKeys, "input", "output") {
		return nil
	}
	input := c.nonNegative(n.get("input"), 0)
	write := input
	if provider == Anthropic {
		write *= anthropicWrite
	}
	return &Price{
		Input:       input,
		CachedInput: c.nonNegative(n.get("cached_input"), input),
		CacheWrite:  c.nonNegative(n.get("cache_write"), write),
		Output:      c.nonNegative(n.get("output"), 0),
	}
}
