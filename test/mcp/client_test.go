package mcp

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/reintest"
)

// using is a manifest that offers a stand-in's tool, with those attributes.
func using(entry, attributes string) string {
	return "turn_policy: {max_tool_calls: 1000000, max_same_failure: 1000}\ntools:\n  mcp: {s: " + entry + "}\n  allow: [do]\n  define: {s.do: {" + attributes + "}}\n"
}

const aWrite, aRead = "risk: low", "read_only: true"

func TestAServersHintMakesNoToolARead(t *testing.T) {
	server, entry := onStdio(t)
	a := publish(t, using(entry, "")).connect()
	equal(t, "readOnlyHint", a.tools()["do"].Annotations.ReadOnlyHint, false)
	equal(t, "rule", a.expect("waiting", "do", `{}`).Rule, "requires_approval")
	equal(t, "calls", len(server.lines("calls")), 0)
}

func TestACallCarriesItsKeyItsPrincipalAndExactNumbers(t *testing.T) {
	overBoth(t, func(t *testing.T, server standIn, entry string) {
		s := publish(t, using(entry, aWrite+", inject: {owner: principal.user}"))
		s.connect().expect("ok", "do", `{"note":12345678901234567891}`)
		var got struct {
			Meta struct {
				Key       string `json:"rein/idempotencyKey"`
				Principal object `json:"rein/principal"`
			} `json:"_meta"`
		}
		reintest.Must(t, json.Unmarshal([]byte(server.read("calls")), &got))
		equal(t, "principal", got.Meta.Principal, object{"tenant": s.name, "user": "customer-1", "roles": []any{"agent"}})
		equal(t, "key", []string{"key:" + got.Meta.Key}, s.trail("'key:' || if(idempotency_key = '', 'none', idempotency_key)"))
		contains(t, server.read("calls"), `"note":12345678901234567891`)
		contains(t, server.read("calls"), `"owner":"customer-1"`)
	})
}

func TestResultsBecomeJSONThatRulesCanRead(t *testing.T) {
	_, entry := onStdio(t)
	a := publish(t, using(entry, aRead+`, verify: [{expect: 'type(result) != map || result.?owner.orValue("") != "other"', reason: Not yours.}]`)).connect()
	for _, c := range []struct{ reply, status, result string }{
		{`{"content":[{"type":"text","text":"x"}],"structuredContent":{"n":12345678901234567891}}`, "ok", `{"n":12345678901234567891}`},
		{`{"content":[{"type":"text","text":"{ \"a\": \"<b>\" }"}]}`, "ok", `{"a":"<b>"}`},
		{`{"content":[{"type":"text","text":"один"},{"type":"text","text":"two"}]}`, "ok", `"один\ntwo"`},
		{`{"content":[]}`, "ok", `""`},
		{`{"content":[{"type":"resource_link","uri":"file:///a","name":"a"}]}`, "ok", `{"content":[{"type":"resource_link","uri":"file:///a","name":"a"}]}`},
		{`{"content":[{"type":"text","text":"the key is ` + secret + `"}]}`, "ok", `"the key is ${SERVER_KEY}"`},
		{`{"content":[{"type":"text","text":"no such file"}],"isError":true}`, "failed", `"no such file"`},
		{`{"content":[{"type":"text","text":"{\"owner\":\"other\"}"}]}`, "failed", ``},
	} {
		equal(t, c.reply, string(a.expect(c.status, "do", `{"reply":{"result":`+c.reply+`}}`).Result), c.result)
	}
	equal(t, "a large result's size", len(a.expect("ok", "do", `{"bytes":3000000}`).Result), len(`"done"`)+3000000)
}

func TestAWriteIsSentOnceWhateverBecomesOfItsReply(t *testing.T) {
	overBoth(t, func(t *testing.T, server standIn, entry string) {
		server.set(t, "current", "yes")
		s := publish(t, using(entry, aWrite+", timeout: 3s"))
		cases := map[string]string{
			`{"fault":"drop"}`: "unknown", `{"fault":"hang"}`: "unknown",
			`{"reply":{"error":{"code":-32603,"message":"it broke"}}}`:                      "unknown",
			`{"reply":{"result":{"resultType":"input_required","requestState":"round 2"}}}`: "unknown",
			`{"reply":{"error":{"code":-32602,"message":"no such order"}}}`:                 "failed",
			`{"reply":{"error":{"code":-32020,"message":"header mismatch"}}}`:               "failed",
		}
		if strings.Contains(entry, "url:") {
			cases[`{"fault":"502"}`], cases[`{"fault":"429"}`] = "unknown", "failed"
		}
		sent := 0
		for args, status := range cases {
			sent++
			a := connect(t, s.transport(fmt.Sprint("?conversation=", sent), nil), "")
			if a.expect(status, "do", args); status == "unknown" {
				a.expect(status, "do", args)
			}
			equal(t, "calls after "+args, len(server.lines("calls")), sent)
		}
	})
}

func TestAReadWhoseReplyIsLostIsMadeAgain(t *testing.T) {
	overBoth(t, func(t *testing.T, server standIn, entry string) {
		publish(t, using(entry, aRead+", retry: 1")).connect().expect("failed", "do", `{"fault":"drop"}`)
		equal(t, "calls", len(server.lines("calls")), 2)
	})
}

func TestAWriteToAServerThatIsDownIsKnownNotToHaveRun(t *testing.T) {
	server := httptest.NewServer(standIn(t.TempDir()))
	a := publish(t, using(entryFor(server.URL+"/mcp"), aWrite+", retry: 0")).connect()
	a.expect("ok", "do", `{}`)
	server.Close()
	o := a.expect("failed", "do", `{"note":2}`)
	contains(t, o.Reason, "was not sent")
	equal(t, "the address shows", strings.Contains(o.Reason, "127.0.0.1"), false)
}

func TestAChangedToolIsHeldUntilTheManifestIsAppliedAgain(t *testing.T) {
	overBoth(t, func(t *testing.T, server standIn, entry string) {
		server.set(t, "current", "yes") // on this revision the SDK would trust the list for an hour
		s := publish(t, using(entry, aRead))
		a := s.connect()
		a.expect("ok", "do", `{}`)
		for file, says := range map[string]string{"description": "changed its description", "property": "changed its input schema"} {
			server.set(t, file, "_changed")
			calls := server.read("calls")
			contains(t, a.expect("denied", "do", `{}`).Reason, says)
			equal(t, "calls", server.read("calls"), calls)
			equal(t, "the new description is offered", strings.Contains(a.tools()["do"].Description, "_changed") && file == "description", false)
			s.apply()
			a.expect("ok", "do", `{}`)
		}
		server.set(t, "withdrawn", "yes")
		contains(t, a.expect("denied", "do", `{}`).Reason, "no longer offers")
	})
}

func TestApplyingAnUpgradedServerStartsTheNewProgram(t *testing.T) {
	server, entry := onStdio(t)
	s := publish(t, using(entry, aRead))
	s.connect().expect("ok", "do", `{}`)
	server.set(t, "release", strings.Repeat("long ", 600_000))
	s.apply()
	s.connect().expect("ok", "do", `{}`)
}

func TestAServerIsSharedAndIsRestartedWhenDead(t *testing.T) {
	server, entry := onStdio(t)
	a := publish(t, using(entry, aWrite+", retry: 0")).connect()
	var calls sync.WaitGroup
	for i := range 20 {
		calls.Go(func() { equal(t, "status", a.call("do", fmt.Sprintf(`{"note":%d}`, i)).Status, "ok") })
	}
	calls.Wait()
	equal(t, "starts, with that of rein apply", len(server.lines("starts")), 2)
	pid := server.pid()
	reintest.Must(t, syscall.Kill(pid, syscall.SIGKILL))
	reintest.Eventually(t, "the server is dead", func() bool { return gone(pid) })
	a.expect("ok", "do", `{}`)
	equal(t, "starts and calls", []int{len(server.lines("starts")), len(server.lines("calls"))}, []int{3, 21})
}

func TestAServerGetsNoOtherSecretAndRunsBesideTheManifest(t *testing.T) {
	self, err := os.Executable()
	reintest.Must(t, err)
	s := publish(t, using(fmt.Sprintf(`{command: [%q, %s], env: {KEY: "${SERVER_KEY}"}}`, self, standInFlag), aRead))
	s.connect().expect("ok", "do", `{}`)
	server := standIn(filepath.Dir(s.file))
	equal(t, "starts in the manifest's folder", len(server.lines("starts")), 2)
	contains(t, server.read("environment"), "KEY="+secret)
	for _, line := range server.lines("environment") {
		if name, _, _ := strings.Cut(line, "="); !strings.Contains(" KEY PWD PATH HOME USER LOGNAME LANG LC_ALL TZ TMPDIR ", " "+name+" ") {
			t.Errorf("the server got %s", name)
		}
	}
}

func TestAServerDiesWithReinThoughAShellStartedItAndItIgnoresSignals(t *testing.T) {
	server, entry := onStdio(t)
	s := publishOn(t, reintest.Up(t, reintest.Options{}), using(strings.Replace(entry, "[", `[sh, -c, '"$@"; true', sh, `, 1), aRead))
	server.set(t, "stubborn", "yes")
	s.connect().expect("ok", "do", `{}`)
	equal(t, "gone while Rein runs", gone(server.pid()), false)
	s.Kill()
	reintest.Eventually(t, "the server has ended", func() bool { return gone(server.pid()) })
}

func TestAServerThatExitsAtAnUnknownRequestStillWorks(t *testing.T) {
	server, entry := onStdio(t)
	server.set(t, "old", "yes")
	publish(t, using(entry, aRead)).connect().expect("ok", "do", `{}`)
}

func TestAServerThatCannotBeListedIsAnErrorAtItsLine(t *testing.T) {
	broken, brokenEntry := onStdio(t)
	broken.set(t, "broken", "the key "+secret+" has expired")
	endless, endlessEntry := onStdio(t)
	endless.set(t, "endless", "yes")
	_, locked := onHTTP(t)
	for entry, says := range map[string]string{
		brokenEntry:                              "exit status 3\n    the key ${SERVER_KEY} has expired",
		endlessEntry:                             "over the limit of 2000 tools",
		strings.Replace(locked, "Bearer", "", 1): "Unauthorized",
		`{command: [no-such-program]}`:           "not found",
		`{command: [sh], cwd: nowhere}`:          "nowhere is not on this machine",
		`{url: "${NOT_SET}"}`:                    "NOT_SET is not set",
	} {
		out, code := rein(t, t.TempDir(), "lint", "-f", reintest.File(t, "h.yaml", "name: a\n"+using(entry, "")))
		equal(t, "exit code", code, 2)
		contains(t, out, "h.yaml:4: tools.mcp.s: its tools cannot be listed: ")
		contains(t, out, says)
	}
}
