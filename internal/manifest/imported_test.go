package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/expr"
)

func listing(server string, names ...string) Imported {
	l := Imported{Server: server}
	for _, name := range names {
		input := `{"type":"object","properties":{"path":{"type":"string"}}}`
		if name == "odd" {
			input = `{"type":"object","required":7}`
		}
		l.Tools = append(l.Tools, Listed{Name: name, Input: event.JSON(input)})
	}
	return l
}

// importing is a manifest with those servers. rest goes on in tools.
func importing(rest string, listings ...Imported) Bundle {
	var servers []string
	for _, l := range listings {
		servers = append(servers, l.Server+": {command: [x]}")
	}
	return Bundle{Text: "name: a\ntools:\n  mcp: {" + strings.Join(servers, ", ") + "}\n  " + rest, Imported: listings}
}

func TestAToolKeepsItsNameUnlessItCannot(t *testing.T) {
	long := strings.Repeat("n", 70)
	a, b := listing("a", "own", "both", "read_file", "answer", "mine", "x.y", "x/y", long+"1", long+"2", "b_both"), listing("b", "both", "читать")
	const rest = "allow: [a.*, b.*]\n  define: {mine: {result: args}}"
	names := func(listings ...Imported) map[string]string {
		all := map[string]string{}
		for _, tool := range load(t, importing(rest, listings...)).Offered {
			all[tool.MCP.Server.Name+"."+tool.MCP.Pinned.Name] = tool.Name
		}
		return all
	}
	got := names(a, b)
	for qualified, want := range map[string]string{
		"a.own": "own", "a.both": "a_both", "a.read_file": "a_read_file", "a.answer": "a_answer", "a.mine": "a_mine", "a.b_both": "b_both",
		"a.x.y": "a_x_y_92eaf4e654fe", "b.both": "b_both_985861167135",
	} {
		equal(t, qualified, got[qualified], want)
	}
	equal(t, "distinct names", len(slices.Compact(slices.Sorted(maps.Values(got)))), 12)
	slices.Reverse(a.Tools)
	equal(t, "in another order", names(b, a), got)
}

func TestOnlyToolsInUseAreCompiled(t *testing.T) {
	files := listing("f", "odd", "read", "look", "write_file")
	files.Tools = append(files.Tools, Listed{Name: "pathless", Input: event.JSON(`{"type":"object","properties":{}}`)})
	const rule = "\nrules: [{id: r, when: args.path == 'x', then: deny, reason: No.}, {id: s, tools: [f.odd, f.*], when: args.path == 'y', then: deny, reason: No.}]"
	for rest, want := range map[string][]string{
		"allow: [read]": {"read"},
		"allow: [f.*]\n  deny: [f.odd, pathless, write_file]":                                            {"look", "read"},
		"allow: [f.write_file]\n  deny: [write_file]":                                                    {"f_write_file"},
		"allow: [f.*]\n  deny: [odd, pathless, look, write_file]\n  define: {f.write_file: {risk: low}}": {"read"},
		"allow: [read]\n  deny: [f.*]":                                                                   nil,
	} {
		var offered []string
		for _, tool := range load(t, importing(rest+rule, files)).Offered {
			offered = append(offered, tool.Name)
			equal(t, "its rules, with that of high risk", len(tool.Rules), 3)
		}
		slices.Sort(offered)
		equal(t, rest, offered, want)
	}
}

func TestAToolsOwnDefinitionGoesOverItsServers(t *testing.T) {
	a := load(t, importing("allow: [f.*]\n  define: {write: {read_only: false, description: Mine.}, f.*: {read_only: true, retry: 7}}", listing("f", "read", "write")))
	read, write := a.Tools["read"], a.Tools["write"]
	equal(t, "attributes", []any{read.ReadOnly, read.Retries, write.ReadOnly, write.Retries, write.Description}, []any{true, 7, false, 7, "Mine."})
}

func TestAServersSchemaIsEnforcedAsFarAsItCanBe(t *testing.T) {
	const schema = `{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","ui":1,"properties":{"ui":{"type":"string","nullable":true,"enum":["1","😀",null]},` +
		`"mail":{"type":"string","pattern":"^(?!\\.)"},"pattern":{"type":"string","pattern":"^a"},"n":{"maximum":1e2,"x-mcp-header":"N"}}}`
	input := load(t, importing("allow: [t]", Imported{Server: "s", Tools: []Listed{{Name: "t", Input: event.JSON(schema)}}})).Tools["t"].Input
	for args, valid := range map[string]bool{
		`{"ui":"1","mail":".","pattern":"a","n":100}`: true, `{"ui":null}`: true, `{"ui":"😀"}`: true,
		`{"ui":1}`: false, `{"pattern":"b"}`: false, `{"n":101}`: false, `{"other":1}`: false,
	} {
		equal(t, args, input.Validate(expr.NewDoc(event.JSON(args))) == nil, valid)
	}
}

func TestMistakesAboutServersAreNamed(t *testing.T) {
	f, g := listing("f", "odd", "read", "write"), listing("g", "read")
	server := func(entry string) Bundle {
		return Bundle{Text: "name: a\ntools: {mcp: {s: " + entry + "}}", Imported: []Imported{{Server: "s"}}}
	}
	for says, bundle := range map[string]Bundle{
		`tools.mcp.f.odd.input.required: invalid JSON Schema`: importing("allow: [f.*]", f),
		`name the server too: f.read or g.read`:               importing("allow: [read]", f, g),
		`f has no tool "wirte"`:                               importing("deny: [f.wirte]", f),
		`no tool "f.raed" is defined`:                         importing("define: {f.raed: {risk: low}}", f),
		`must be read_only`:                                   importing("define: {write: {preview: {tool: f.read}}}", f),
		`stands for several tools`:                            importing("define: {write: {preview: {tool: f.*}}}", f),
		`in a cycle`:                                          importing("define: {read: {read_only: true, facts: {x: {tool: f.read}}}}", f),
		`comes from an MCP server`:                            importing("define: {f.read: {result: args}}", f),
		`have not been listed`:                                {Text: importing("", f).Text},
		`needs either "command" or "url"`:                     server(`{command: [x], url: "http://h"}`),
		`in one list`:                                         server(`{command: npx, args: [x]}`),
		`command: must be a list`:                             server(`{command: npx x}`),
		`env: needs "command"`:                                server(`{url: "http://h", env: {A: b}}`),
		`Rein sets this itself`:                               server(`{url: "http://h", headers: {mcp-session-id: x}}`),
	} {
		if _, err := Compile(bundle); !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("got %v, want %s", err, says)
		}
	}
}
