package pack

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
)

var (
	root     = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	verifier = keys.NewVerifier(root.Public().(ed25519.PublicKey))
	executor = keys.Certify(root, event.Executor, 1)
	scope    = event.Scope{Task: "task-1", Tenant: "acme", User: "ann", Conversation: "chat", Agent: "shop", AgentVersion: "9f2c"}
	noon     = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
)

// message is a pack as the log holds it.
type message struct {
	partition int
	service   event.Service
	header    map[string][]string
	body      []byte
}

func seal(t rapid.TB, events ...*event.Event) (*Pack, message) {
	t.Helper()
	part, err := Encode(event.Executor, events)
	if err != nil {
		t.Fatal(err)
	}
	p := Seal(executor, 3, 7, Head{Number: 4, Hash: event.Hash{1}}, events)
	return p, message{3, event.Executor, p.Header(), Body([][]byte{part})}
}

func (m message) open() (*Pack, error) {
	return Open(verifier, m.partition, m.service, func(name string) string { return strings.Join(m.header[name], "") }, m.body)
}

func executed(reason string, result event.JSON) *event.Event {
	return event.New(scope, "act_1", noon, &event.Executed{Status: event.OK, Reason: reason, Result: result})
}

func TestAnyTextOpensAsItWasSealed(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("\"\\/<>&\x00\n\u2028\ufffd😀"))), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	spelt := rapid.SampledFrom([]string{`1.50`, `1e400`, `-0`, `12345678901234567890123`, `"\u0041\/"`, `"\ud83d\ude00"`, `"\ud800"`, "\"\xff\"", ` { "b" : 1, "a" : [ ] } `, `null`})
	rapid.Check(t, func(t *rapid.T) {
		var events []*event.Event
		for range rapid.IntRange(0, 3).Draw(t, "events") {
			e := executed(text.Draw(t, "reason"), event.JSON(`[`+spelt.Draw(t, "spelling")+`,`+string(event.Text(text.Draw(t, "result")))+`]`))
			e.Task, e.User = rapid.String().Draw(t, "task"), rapid.String().Draw(t, "user")
			events = append(events, e)
		}
		sealed, m := seal(t, events...)
		opened, err := m.open()
		if err != nil || opened.Hash != sealed.Hash || len(opened.Events) != len(events) {
			t.Fatalf("%s opens as %+v, %v", m.body, opened, err)
		}
		for i, got := range opened.Events {
			want := events[i]
			if got.Data == nil || got.Scope != want.Scope || !bytes.Equal(got.Raw, want.Raw) || opened.Payloads[i] != sealed.Payloads[i] {
				t.Fatalf("got %+v, want %+v", got, want)
			}
			if reason := got.Data.(*event.Executed).Reason; reason != string([]rune(want.Data.(*event.Executed).Reason)) {
				t.Fatalf("the reason became %q", reason)
			}
		}
	})
}

func TestTamperingWithAnyFieldFails(t *testing.T) {
	first, second := executed("one", event.JSON(`{"amount":10}`)), executed("two", nil)
	_, good := seal(t, first, second)
	if _, err := good.open(); err != nil {
		t.Fatal(err)
	}
	tamper := map[string]func(*message){
		"partition": func(m *message) { m.partition++ },
		"service":   func(m *message) { m.service = event.Gatekeeper },
		"key":       func(m *message) { m.header[headerKey] = []string{keys.Certify(root, event.Executor, 2).Certificate} },
	}
	for _, name := range []string{headerVersion, headerEpoch, headerNumber, headerPrev, headerKey, HeaderSignature} {
		tamper["no "+name] = func(m *message) { delete(m.header, name) }
		tamper[name] = func(m *message) {
			value := m.header[name][0]
			m.header[name] = []string{map[bool]string{false: "2", true: "3"}[value[0] == '2'] + value[1:]}
		}
	}
	for _, value := range []string{"1.0", first.ID, first.Source, string(first.Type), first.Salt, "task-1", "acme", "ann", "chat", "shop", "9f2c", "act_1", "one"} {
		tamper[value] = func(m *message) { m.body = bytes.Replace(m.body, []byte(`"`+value+`"`), []byte(`"`+value+`x"`), 1) }
	}
	for old, changed := range map[string]string{"12:00:00Z": "12:00:00.000001Z", `"amount":10`: `"amount":10.0`, `"acme","user":"ann"`: `"acmea","user":"nn"`} {
		tamper[old] = func(m *message) { m.body = bytes.Replace(m.body, []byte(old), []byte(changed), 1) }
	}
	one, two, _ := bytes.Cut(good.body[1:len(good.body)-1], []byte(`,{"specversion"`))
	two = append([]byte(`{"specversion"`), two...)
	for name, parts := range map[string][][]byte{"order": {two, one}, "dropped": {one}, "repeated": {one, two, two}} {
		tamper[name] = func(m *message) { m.body = Body(parts) }
	}
	for name, change := range tamper {
		m := good
		m.header = maps.Clone(good.header)
		change(&m)
		if _, err := m.open(); err == nil {
			t.Errorf("%s: the pack still opens", name)
		}
	}
}

func TestWhatTheHashLeavesOutOfATimeIsDropped(t *testing.T) {
	_, m := seal(t, executed("", nil))
	m.body = bytes.Replace(m.body, []byte("12:00:00Z"), []byte("13:00:00.000000999+01:00"), 1)
	if p, err := m.open(); err != nil || p.Events[0].Time.String() != noon.String() {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestWhateverEncodesAlsoOpens(t *testing.T) {
	for depth := 9985; depth <= 10_000; depth++ {
		events := []*event.Event{executed("", event.JSON(strings.Repeat("[", depth)+strings.Repeat("]", depth)))}
		if _, err := Encode(event.Executor, events); err != nil && depth > 9985 {
			continue
		}
		_, m := seal(t, events...)
		if _, err := m.open(); err != nil {
			t.Errorf("at a depth of %d: %v", depth, err)
		}
	}
}

func TestAnEventOfAnotherServiceIsSetAside(t *testing.T) {
	allow, own := event.New(scope, "act_1", noon, &event.Decided{Decision: event.Allow}), executed("", nil)
	if _, err := Encode(event.Executor, []*event.Event{allow}); err == nil {
		t.Error("the executor encoded an allow")
	}
	forged, err1 := Encode(event.Gatekeeper, []*event.Event{allow})
	honest, err2 := Encode(event.Executor, []*event.Event{own})
	p, err3 := message{0, event.Executor, Seal(executor, 0, 1, Head{}, []*event.Event{allow, own}).Header(), Body([][]byte{forged, honest})}.open()
	if err := errors.Join(err1, err2, err3); err != nil {
		t.Fatal(err)
	}
	if p.Events[0].Data != nil || p.Events[0].Problem == "" || p.Events[1].Data == nil {
		t.Errorf("got %+v and %+v", p.Events[0], p.Events[1])
	}
}
