package inbound

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/task"
)

// MetaName is the metadata that marks a message in the outbox as a Letter, and names its webhook.
const MetaName = "Rein-Inbound"

// taskPrefix starts the id of each task that a webhook opens.
const taskPrefix = "whk_"

// The answer, and the harness's account, each have a share of a reply, so that neither crowds out the
// other. Together they stay under the 40,000 characters at which Slack cuts a message.
const answerBytes, accountBytes, lineBytes = 28_000, 10_000, 1000

// Letter is a reply as the outbox holds it.
type Letter struct {
	event.Key
	Status event.Status `json:"status"`
	// Args are those of the request, with the text in its place.
	Args event.JSON `json:"args"`
}

// Write returns the reply about a task that is held or has ended. args were kept from its payload.
func Write(reply *manifest.Reply, args event.JSON, t *task.View) (Letter, error) {
	var err error
	if reply.Format == manifest.FormatSlack {
		// Slack would fetch any address that the model wrote, and with it whatever the model put there.
		for _, name := range []string{"unfurl_links", "unfurl_media"} {
			if args, err = put(args, []string{name}, event.JSON("false")); err != nil {
				return Letter{}, err
			}
		}
	}
	args, err = put(args, reply.Into, event.Text(words(reply.Format, t)))
	return Letter{event.Key{Tenant: t.Tenant, Task: t.ID}, t.Status, args}, err
}

// put returns an object with a value at a path, unless it has one there.
func put(object event.JSON, path []string, value event.JSON) (_ event.JSON, err error) {
	members := map[string]event.JSON{}
	if object != nil {
		if err := json.Unmarshal(object, &members); err != nil {
			return nil, err
		}
	}
	if name := path[0]; len(path) > 1 { //nolint:gosec // a path is never empty
		if members[name], err = put(members[name], path[1:], value); err != nil {
			return nil, err
		}
	} else if members[name] == nil {
		members[name] = value
	}
	return event.Marshal(members)
}

// words says how a task stands: the model's answer, the harness's account, and last the status.
func words(format string, t *task.View) string {
	var parts []string
	if strings.TrimSpace(t.Answer) != "" {
		parts = append(parts, quote(format, t.Answer, answerBytes))
	}
	if lines := account(t); len(lines) > 0 {
		parts = append(parts, quote(format, strings.Join(lines, "\n"), accountBytes))
	}
	return strings.Join(append(parts, fmt.Sprintf("Rein task %s: %s", t.ID, t.Status)), "\n\n")
}

func account(t *task.View) (lines []string) {
	for _, hold := range t.Approvals {
		what := strings.TrimSpace(fmt.Sprintf("%s %s. %s", hold.Tool, hold.Args, hold.Reason))
		switch {
		case hold.Level == task.LevelApproval:
			lines = append(lines, line("Waiting for an approver: "+what))
		case len(what) > lineBytes:
			// Nobody should confirm what they were shown only a part of.
			lines = append(lines, fmt.Sprintf("Waiting for you to confirm %s, which is too long to show here. Its id is %s.", hold.Tool, hold.ID))
		default:
			lines = append(lines, "Waiting for you to confirm: "+line(what), fmt.Sprintf(`Answer "confirm %s" or "reject %[1]s".`, hold.ID))
		}
	}
	if t.Report == nil {
		return lines
	}
	if t.Status != event.Completed && t.Status != event.Incomplete {
		lines = append(lines, line(t.Report.Message))
	}
	if n := len(t.Report.NotDone); n > 0 {
		lines = append(lines, fmt.Sprintf("Not done (%d):", n))
	}
	for _, item := range t.Report.NotDone {
		lines = append(lines, line(fmt.Sprintf("- %s (%s) %s", item.Tool, item.Status, item.Reason)))
	}
	return lines
}

// line keeps a reason from passing for a line of the harness's own.
func line(text string) string {
	return strings.NewReplacer("\n", " ", "\r", " ").Replace(strings.TrimSpace(event.Cut(text, lineBytes)))
}

// quote makes text stand for itself in a format, within a number of bytes.
func quote(format, text string, most int) string {
	quoted := escape(format, text)
	for keep := min(len(text), most); len(quoted) > most; keep = keep * 9 / 10 {
		quoted = escape(format, event.Cut(text, keep))
	}
	return quoted
}

var (
	slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	backticks    = regexp.MustCompile("`+")
)

func escape(format, text string) string {
	switch format {
	case manifest.FormatSlack:
		return slackEscapes.Replace(text)
	case manifest.FormatMarkdown:
		// No escape stops a mention, but a code block stops mentions, images, links and HTML alike.
		fence := "```"
		for _, run := range backticks.FindAllString(text, -1) {
			if len(run) >= len(fence) {
				fence = run + "`"
			}
		}
		return fence + "text\n" + text + "\n" + fence
	}
	return text
}

// statusLine finds the last line of a reply, unless a person is quoting it.
var statusLine = regexp.MustCompile(`(?m)^(.*)Rein task ` + taskPrefix + `[0-9a-f]{24}: [a-z]+`)

// isReply reports whether a message is one of Rein's own, which must not open a task.
func isReply(message string) bool {
	for _, m := range statusLine.FindAllStringSubmatch(message, -1) {
		if before := strings.TrimSpace(m[1]); !strings.HasPrefix(before, ">") && !strings.HasPrefix(before, "&gt;") {
			return true
		}
	}
	return false
}

// Declined returns why the reader of a reply turned it down in a 2xx answer, as Slack does, or nothing.
func Declined(reply *manifest.Reply, answer []byte) string {
	var said struct {
		OK    *bool  `json:"ok"`
		Error string `json:"error"`
	}
	if reply.Format != manifest.FormatSlack || json.Unmarshal(answer, &said) != nil || said.OK == nil || *said.OK {
		return ""
	}
	return cmp.Or(said.Error, "not ok")
}
