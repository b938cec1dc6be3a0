package mcp

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rein-harness/rein/examples/refunds/shop"
	"github.com/rein-harness/rein/internal/reintest"
)

func TestAgentsOfOtherFrameworksAreGovernedByTheirAddressAlone(t *testing.T) {
	python := reintest.Tool(t, "python")
	example := func(name string) string { return filepath.Join(reintest.Root(), "examples", "outside", name) }
	paid, shopURL, manifest := withShop(t)
	s, port := publish(t, manifest), freePort(t)
	model := reintest.Start(t, nil, python, example("stand_in_model.py"), "0")
	plain := reintest.Start(t, []string{"SHOP_URL=" + shopURL}, python, example("shop_server.py"), port)
	reintest.Eventually(t, "both listen", func() bool {
		return strings.Contains(model.Output(), "/v1") && strings.Contains(plain.Output(), "running on") || model.Exited() || plain.Exited()
	})
	env := append(os.Environ(), "MODEL=stand-in", "OPENAI_API_KEY=none", "OPENAI_BASE_URL="+regexp.MustCompile(`http\S+`).FindString(model.Output()), "LANGSMITH_TRACING=false")

	for program, order := range map[string]string{"langgraph_agent.py": "1001", "openai_agent.py": "1002"} {
		run := func(address string) (said string, payments []shop.Refund) {
			before := len(paid.Refunds())
			cmd := exec.CommandContext(t.Context(), python, example(program), "refund "+order+" 40")
			cmd.Env = append(env[:len(env):len(env)], "MCP_URL="+address)
			out, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("%s: %v\n%s", program, err, out)
			}
			return string(out), paid.Refunds()[before:]
		}
		_, payments := run("http://127.0.0.1:" + port + "/mcp")
		equal(t, program+" without Rein: payments", len(payments), 2)

		said, payments := run(strings.Replace(s.url(), "://", "://agent:"+s.agentsToken+"@", 1))
		contains(t, said, "told: ok, duplicate.")
		equal(t, program+": payments", payments, []shop.Refund{{OrderID: order, UserID: "customer-1", Amount: 40}})
	}
	equal(t, "trail", s.trail("toString(status)"), []string{"ok", "duplicate", "ok", "duplicate"})
}
