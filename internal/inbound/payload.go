package inbound

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
	"github.com/rein-harness/rein/internal/manifest"
)

// MaxBodyBytes bounds a delivery.
const MaxBodyBytes = 1 << 20

// Meaning is what a delivery asks for. One of its fields is set.
type Meaning struct {
	// Challenge is to be echoed, for the sender to see that the address is right.
	Challenge string
	// Ignored says why there is nothing to do.
	Ignored string
	// Input opens a task, or answers a hold.
	Input *api.Input
}

// decision is a message that answers a hold, after a mention or a command if the chat system needs one.
var decision = regexp.MustCompile(`^(?:(?:<@|@|/)\S+\s+)?(?i:(confirm|reject))\s+(apr_[\w-]+)\.?$`)

// Read returns what a verified delivery to a webhook of that agent means.
func (d Delivery) Read(agent string, hook *manifest.Inbound) (Meaning, error) {
	payload, err := decode(d.Body)
	if err != nil {
		return Meaning{}, err
	}
	tree, _ := payload.Value() // decode has read it
	known := d.conventions(hook.Signature, tree)
	if known.Meaning != (Meaning{}) {
		return known.Meaning, nil
	}
	vars := &expr.Vars{Payload: payload, Headers: map[string]string{}, Now: d.Now}
	for name := range d.Header {
		vars.Headers[strings.ToLower(name)] = d.Header.Get(name)
	}
	if hook.When != nil {
		if wanted, err := hook.When.Bool(vars); err != nil {
			return Meaning{Ignored: "when failed: " + err.Error()}, nil //nolint:nilerr // a condition fails on the kinds of payload that it was not written for
		} else if !wanted {
			return Meaning{Ignored: "when is false"}, nil
		}
	}
	text := func(field string, e *expr.Expr, fallback string) string {
		if e == nil || err != nil {
			return fallback
		}
		value, failure := e.Text(vars)
		if failure != nil {
			err = api.Invalid.At(field, "cannot be made of this payload: %v", failure)
		}
		return value
	}
	input, user := text("input", hook.Input, ""), text("user", hook.User, "")
	if err == nil && (isReply(input) || isReply(known.message)) {
		return Meaning{Ignored: "it is Rein's own reply"}, nil
	}
	id, conversation := text("id", hook.ID, known.id), text("conversation", hook.Conversation, "")
	if err = cmp.Or(err, api.CheckName("user", user)); err != nil {
		return Meaning{}, err
	}
	in := &api.Input{Caller: api.Caller{Principal: event.Principal{Tenant: hook.Tenant, User: user, Roles: hook.Roles}}}
	if m := decision.FindStringSubmatch(strings.TrimSpace(input)); m != nil {
		in.Answer = &api.Answer{ID: m[2], Decision: event.Reject}
		if strings.EqualFold(m[1], "confirm") {
			in.Answer.Decision = event.Approve
		}
		return Meaning{Input: in}, in.Answer.Check()
	}
	if strings.TrimSpace(input) == "" {
		return Meaning{Ignored: "input is empty"}, nil
	} else if id == "" {
		return Meaning{}, api.Invalid.At("id", "is empty")
	}
	// One delivery may go to several webhooks, and a sender's ids may be of any length.
	sum := sha256.Sum256([]byte(agent + "/" + hook.Name + "/" + id))
	in.Submit = &api.Submission{Agent: agent, Input: input, ID: fmt.Sprintf("%s%x", taskPrefix, sum[:12]), Conversation: conversation}
	if hook.Reply != nil {
		in.Reply, err = keep(hook, vars)
	}
	return Meaning{Input: in}, cmp.Or(err, in.Submit.Check())
}

// decode reads JSON, or a form, which may hold JSON as its one field. It does not trust Content-Type, which is not signed.
func decode(body []byte) (*expr.Doc, error) {
	raw := event.JSON(bytes.TrimPrefix(body, []byte("\ufeff")))
	if raw.Kind() != '{' && raw.Kind() != '[' {
		form, err := url.ParseQuery(string(raw))
		if err != nil || !bytes.Contains(raw, []byte("=")) {
			return nil, api.Invalid.Errorf("the body must be JSON or a form")
		}
		fields := map[string]string{}
		for name := range form {
			fields[name] = form.Get(name)
		}
		if raw = event.JSON(form.Get("payload")); len(form) > 1 || len(raw) == 0 {
			raw, _ = event.Marshal(fields) // strings always encode
		}
	}
	payload := expr.NewDoc(raw)
	if _, err := payload.Value(); err != nil {
		return nil, api.Invalid.Errorf("the body is %v", err)
	}
	return payload, nil
}

// convention is what a sender's own rules say of a payload.
type convention struct {
	Meaning
	// id is the same each time that the delivery is sent, and is covered by its signature.
	id string
	// message is the text that someone wrote.
	message string
}

func (d Delivery) conventions(scheme string, payload any) convention {
	const handshake, bot = "it is a handshake", "a bot wrote it"
	at := func(path ...string) string {
		value := payload
		for _, name := range path {
			object, _ := value.(map[string]any)
			value = object[name]
		}
		text, _ := value.(string)
		return text
	}
	c := convention{id: fmt.Sprintf("%x", sha256.Sum256(d.Body))}
	switch scheme {
	case manifest.SignedBySlack:
		c.id, c.message = cmp.Or(at("event_id"), c.id), at("event", "text")
		if at("type") == "url_verification" {
			c.Challenge = at("challenge")
		} else if at("ssl_check") != "" {
			c.Ignored = handshake
		} else if at("event", "bot_id") != "" || at("event", "message", "bot_id") != "" || at("event", "subtype") == "bot_message" {
			c.Ignored = bot
		}
	case manifest.SignedByGitHub:
		// X-GitHub-Delivery is not signed, so the body itself is the id.
		if c.message = at("comment", "body"); d.Header.Get("X-GitHub-Event") == "ping" {
			c.Ignored = handshake
		} else if at("sender", "type") == "Bot" {
			c.Ignored = bot
		}
	case manifest.SignedStandard:
		c.id = d.Header.Get(webhooks.HeaderWebhookID)
	}
	return c
}

// keep evaluates what the reply needs, for the log to hold until the task ends.
func keep(hook *manifest.Inbound, vars *expr.Vars) (*event.Reply, error) {
	args := map[string]event.JSON{}
	for _, arg := range hook.Reply.Args {
		value, err := arg.Value.JSON(vars)
		if err != nil {
			return nil, api.Invalid.At("reply.args."+arg.Name, "cannot be made of this payload: %v", err)
		}
		args[arg.Name] = value
	}
	encoded, err := event.Marshal(args)
	if len(encoded) > api.MaxNoteBytes {
		return nil, api.TooLarge.At("reply.args", "has %d bytes, and the limit is %d", len(encoded), api.MaxNoteBytes)
	}
	return &event.Reply{Inbound: hook.Name, Args: encoded}, err
}
