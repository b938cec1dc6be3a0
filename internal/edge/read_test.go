package edge_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/edge"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/reintest"
)

func header(pairs ...string) http.Header {
	h := http.Header{}
	for pair := range slices.Chunk(pairs, 2) {
		h.Set(pair[0], pair[1])
	}
	return h
}

// binary returns the headers of a submission, and more.
func binary(more ...string) http.Header {
	return header(append([]string{"ce-specversion", "1.0", "ce-id", "e1", "ce-source", "/test", "ce-type", string(api.TaskSubmitted)}, more...)...)
}

func structured(kind event.Type, more string) string {
	return fmt.Sprintf(`{"specversion":"1.0","id":"e1","source":"/test","type":%q%s}`, kind, more)
}

type conformanceEvent struct {
	Attributes map[string]yaml.Node `yaml:"ContextAttributes"`
	Data       string               `yaml:"Data"`
}

// flat returns the attributes and the extensions, as they are written.
func (c conformanceEvent) flat(t *testing.T) map[string]string {
	all := map[string]string{}
	for name, node := range c.Attributes {
		if name == "Extensions" {
			reintest.Must(t, node.Decode(&all))
		} else {
			all[name] = node.Value
		}
	}
	return all
}

func TestTheConformanceEventsParseInEveryMode(t *testing.T) {
	var events []conformanceEvent
	for _, name := range []string{"v1.yaml", "v1_minimum.yaml"} {
		text, err := os.ReadFile(reintest.Shared(t, "data/cloudevents/"+name))
		reintest.Must(t, err)
		for documents := yaml.NewDecoder(strings.NewReader(string(text))); ; {
			var c conformanceEvent
			err := documents.Decode(&c)
			if errors.Is(err, io.EOF) {
				break
			}
			reintest.Must(t, err)
			events = append(events, c)
		}
	}
	if len(events) != 8 {
		t.Fatalf("there are %d events, want 8", len(events))
	}
	for _, c := range events {
		want, data := c.flat(t), strings.TrimSpace(c.Data)
		headers, members := http.Header{}, ""
		for name, value := range want {
			members += fmt.Sprintf("%q:%s,", name, event.Text(value))
			if name == "datacontenttype" {
				headers.Set("Content-Type", value)
			} else {
				headers.Set("ce-"+name, strings.NewReplacer(`"`, "%22", " ", "%20", "\n", "%0A").Replace(value))
			}
		}
		inline := data
		if !event.JSON(data).IsValid() {
			inline = string(event.Text(data))
		}
		for mode, m := range map[string]struct {
			header http.Header
			body   string
		}{
			"binary":      {headers, data},
			"structured":  {header("Content-Type", edge.ContentType+"; charset=utf-8"), "{" + members + `"data":` + inline + "}"},
			"data_base64": {nil, "{" + members + `"data_base64":"` + base64.StdEncoding.EncodeToString([]byte(data)) + `"}`},
		} {
			e, err := edge.Read(m.header, []byte(m.body))
			if err != nil {
				t.Errorf("%s, %s: %v", want["id"], mode, err)
				continue
			}
			got := map[string]any{"specversion": e.SpecVersion(), "id": e.ID(), "source": e.Source(), "type": e.Type(), "datacontenttype": e.DataContentType(), "time": e.Time().Format("2006-01-02T15:04:05Z07:00")}
			for name, value := range want {
				if got[name] != value && e.Extensions()[name] != value {
					t.Errorf("%s, %s: %s is not %q in %s", want["id"], mode, name, value, e)
				}
			}
			if string(e.Data()) != data {
				t.Errorf("%s, %s: the data is %q, want %q", want["id"], mode, e.Data(), data)
			}
		}
	}
}

func TestASubmissionIsTheSameHoweverItIsSent(t *testing.T) {
	const data = `{"agent":"a","input":"café"}`
	latin := strings.Replace(data, "é", "\xe9", 1)
	for name, c := range map[string]struct {
		header   http.Header
		body, id string
	}{
		"structured":                    {nil, structured(api.TaskSubmitted, `,"data":`+data), "e1"},
		"after a byte-order mark":       {nil, "\ufeff" + structured(api.TaskSubmitted, `,"data":`+data), "e1"},
		"with nulls and extensions":     {nil, structured(api.TaskSubmitted, `,"subject":null,"data_base64":null,"traceparent":"00-1","n":7,"b":true,"data":`+data), "e1"},
		"as text":                       {nil, structured(api.TaskSubmitted, `,"data":`+string(event.Text(data))+`,"datacontenttype":"text/plain"`), "e1"},
		"in base64":                     {nil, structured(api.TaskSubmitted, `,"data_base64":"`+base64.StdEncoding.EncodeToString([]byte(data))+`"`), "e1"},
		"structured beside ce- headers": {binary("ce-id", "other", "Content-Type", "Application/CloudEvents+JSON; charset=UTF-8"), structured(api.TaskSubmitted, `,"data":`+data), "e1"},
		"binary":                        {binary("Content-Type", "application/json; charset=utf-8"), data, "e1"},
		"percent-encoded":               {binary("ce-id", "a%20%C3%a9+%2525"), data, "a é+%25"},
		"quoted":                        {binary("ce-id", `"a \"b\""`), data, `a "b"`},
		"with a stray percent":          {binary("ce-id", "100%"), data, "100%"},
		"in Latin-1":                    {binary("Content-Type", "application/json; charset=ISO-8859-1"), latin, "e1"},
		"in Latin-1 on NATS":            {binary("ce-datacontenttype", "application/json;%20charset=iso-8859-1"), latin, "e1"},
	} {
		_, in, err := edge.Parse(t.Context(), c.header, []byte(c.body))
		if want := (api.Submission{Agent: "a", Input: "café", ID: c.id}); err != nil || *in.Submit != want {
			t.Errorf("%s: got %+v, %v", name, in, err)
		}
	}
}

func TestARefusedEventNamesTheFieldAndQuotesNoValue(t *testing.T) {
	submission := func(more string) string { return structured(api.TaskSubmitted, more) }
	for _, c := range []struct {
		header      http.Header
		body, field string
		kind        api.Kind
	}{
		{nil, `{"id":"e1"}`, "specversion", api.Invalid},
		{nil, `{"specversion":"0.3","datacontentencoding":""}`, "specversion", api.Invalid},
		{nil, `{"specversion":"1.0","id":7,"source":"/","type":"x"}`, "id", api.Invalid},
		{nil, `{"specversion":"1.0","id":"e1","type":"x"}`, "source", api.Invalid},
		{nil, `{"specversion":"1.0","id":"e1","source":"%private","type":"x"}`, "source", api.Invalid},
		{nil, structured("private", ""), "type", api.Invalid},
		{nil, submission(`,"time":"private"`), "time", api.Invalid},
		{nil, submission(`,"id":"private"`), "id", api.Invalid},
		{nil, submission(`,"my-extension":"private"`), "my-extension", api.Invalid},
		{nil, submission(`,"extension":{"private":1}`), "extension", api.Invalid},
		{nil, submission(""), "data", api.Invalid},
		{nil, submission(`,"data":"private"`), "data", api.Invalid},
		{nil, submission(`,"data_base64":1`), "data_base64", api.Invalid},
		{nil, submission(`,"data_base64":"private!"`), "data_base64", api.Invalid},
		{nil, submission(`,"data":{},"data_base64":"e30="`), "data_base64", api.Invalid},
		{nil, submission(`,"data":{"agent":"a"}`), "data.input", api.Invalid},
		{nil, submission(`,"data":{"agent":"a","input":["private"]}`), "data.input", api.Invalid},
		{nil, submission(`,"data":{"agent":"a","input":"x","user":"private"}`), "data.user", api.Invalid},
		{nil, structured(api.StateRequested, ""), "data.task", api.Invalid},
		{nil, structured(api.CancelRequested, `,"subject":"..","data":{}`), "subject", api.Invalid},
		{nil, structured(event.FeedbackGiven, `,"data":{"task":"t","rating":6}`), "data.rating", api.Invalid},
		{nil, structured(api.ResumeRequested, `,"data":{"task":"t","max_turns":-1}`), "data.max_turns", api.Invalid},
		{nil, structured(event.ApprovalGiven, `,"data":{"id":"a","decision":"approve","args":`+strings.Repeat(`{"a":`, 65)+"1"+strings.Repeat("}", 66)), "data.args", api.Invalid},
		{binary("ce-id", "%C0%A0"), `{}`, "id", api.Invalid},
		{binary("ce-id", strings.Repeat("x", 129)), `{"agent":"a","input":"x"}`, "id", api.Invalid},
		{binary("ce-specversion", "2.0"), `{}`, "specversion", api.Invalid},
		{binary(), `private`, "data", api.Invalid},
		{binary("Content-Type", "application/json; charset=utf-16"), `{}`, "datacontenttype", api.Unsupported},
		{header("Content-Type", "application/cloudevents-batch+json"), "[]", "Content-Type", api.Unsupported},
		{header("Content-Type", "application/cloudevents+avro"), "private", "Content-Type", api.Unsupported},
	} {
		_, _, err := edge.Parse(t.Context(), c.header, []byte(c.body))
		if !c.kind.Has(err) || api.ProblemOf(err).Field != c.field || strings.Contains(err.Error(), "private") {
			t.Errorf("%v %.200s: got %+v, want %v of %s", c.header, c.body, *api.ProblemOf(err), c.kind, c.field)
		}
	}
}

func TestARequestAboutATaskHasTheFieldsOfItsHTTPBody(t *testing.T) {
	for body, want := range map[string]string{
		structured(api.CancelRequested, `,"data":{"task":"t","reason":"No."}`):                `"cancel":{"reason":"No."}`,
		structured(api.ResumeRequested, `,"subject":"t","data":{"max_turns":5}`):              `"resume":{"max_turns":5}`,
		structured(api.ResolveRequested, `,"data":{"task":"t","action":"a","happened":true}`): `"resolve":{"action":"a","happened":true}`,
		structured(event.FeedbackGiven, `,"subject":"other","data":{"task":"t","rating":3}`):  `"feedback":{"rating":3}`,
		structured(api.StateRequested, `,"subject":"t"`):                                      `"state":true`,
	} {
		_, in, err := edge.Parse(t.Context(), nil, []byte(body))
		if got, _ := event.Marshal(in); err != nil || in.Key.Task != "t" || !strings.Contains(string(got), want) {
			t.Errorf("%s: got %s, %v", body, got, err)
		}
	}
}
