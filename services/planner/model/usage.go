package model

import (
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
)

// bytesPerToken is the usual rate for English text and JSON.
const bytesPerToken = 4

// tokens is one attempt's consumption, in buckets that do not overlap.
type tokens struct{ input, cached, cacheWrite, output int64 }

// count reads a server's figure. A negative or absurd one must not refill a budget by overflow.
func count(reported float64) int64 { return int64(min(max(reported, 0), 1e12)) }

// orEstimated fills in what a server left out, so that its silence cannot lift the token budget.
func (t tokens) orEstimated(sentBytes, receivedBytes int) tokens {
	if t.input+t.cached+t.cacheWrite == 0 {
		t.input = int64(sentBytes+bytesPerToken-1) / bytesPerToken
	}
	if t.output == 0 {
		t.output = int64(receivedBytes+bytesPerToken-1) / bytesPerToken
	}
	return t
}

func (t tokens) priced(p *manifest.Price) event.Usage {
	u := event.Usage{InputTokens: t.input + t.cacheWrite, CachedInputTokens: t.cached, OutputTokens: t.output}
	if p == nil {
		u.CostUnknown = t != tokens{}
		return u
	}
	// Writing to a cache never costs less than plain input, even where no price for it is stated.
	u.CostUSD = (float64(t.input)*p.Input + float64(t.cached)*p.CachedInput +
		float64(t.cacheWrite)*max(p.CacheWrite, p.Input) + float64(t.output)*p.Output) / 1e6
	return u
}

func addUsage(sum *event.Usage, u event.Usage) {
	sum.InputTokens += u.InputTokens
	sum.CachedInputTokens += u.CachedInputTokens
	sum.OutputTokens += u.OutputTokens
	sum.CostUSD += u.CostUSD
	sum.CostUnknown = sum.CostUnknown || u.CostUnknown
}
