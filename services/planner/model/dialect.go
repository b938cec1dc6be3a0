package model

import (
	"regexp"
	"strings"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
)

// dialect holds what one host asks for beyond its protocol.
type dialect struct {
	// callID matches the ids that the host accepts.
	callID *regexp.Regexp
	// enforcesSchemas is set for a provider's own host.
	enforcesSchemas bool
	// completionTokens is set where max_tokens is refused for reasoning models.
	completionTokens bool
	// noUserAfterTool is set where the user cannot speak right after a tool's result.
	noUserAfterTool bool
	// foreign stands in for the echo of a turn with calls that some other model made.
	foreign echo
}

var (
	anyID       = regexp.MustCompile(`^[!-~]+$`)
	openAIID    = regexp.MustCompile(`^[!-~]{1,40}$`)
	anthropicID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	mistralID   = regexp.MustCompile(`^[A-Za-z0-9]{9}$`)
)

func dialectOf(provider, host string) dialect {
	under := func(domain string) bool { return strings.HasSuffix("."+strings.ToLower(host), "."+domain) }
	switch {
	case provider == manifest.Anthropic:
		return dialect{callID: anthropicID, enforcesSchemas: under("api.anthropic.com")}
	case under("api.openai.com"), under("openai.azure.com"):
		return dialect{callID: openAIID, enforcesSchemas: true, completionTokens: true}
	case under("mistral.ai"):
		return dialect{callID: mistralID, noUserAfterTool: true}
	case under("api.deepseek.com"):
		return dialect{callID: anyID, foreign: echo{ReasoningContent: new("")}}
	case under("generativelanguage.googleapis.com"):
		unsigned := event.JSON(`{"google":{"thought_signature":"skip_thought_signature_validator"}}`)
		return dialect{callID: anyID, foreign: echo{Calls: map[int]event.JSON{0: unsigned}}}
	default:
		return dialect{callID: anyID}
	}
}
