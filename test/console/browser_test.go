package console

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/reintest"
)

func TestPeopleWorkInTheConsole(t *testing.T) {
	s := openShop(t)
	customer, approver := s.Client("acme", "customer-1"), s.Client("acme", "approver-1", "approver")
	paid := func(t *testing.T, text string, times int) {
		t.Helper()
		if got := strings.Count(s.payments(), text); got != times {
			t.Errorf("the shop got %s %d times, and not %d:\n%s", text, got, times, s.payments())
		}
	}

	t.Run("the link of rein up signs in, a refund is approved, and its trajectory is text", func(t *testing.T) {
		task := s.refund(customer, "markup", "9500", "6000.10")
		browse(t, "refund", object{"link": linkPattern.FindString(s.Output()), "task": task, "markup": markup})
		paid(t, "6000.10", 1)
		paid(t, "9500", 0)
	})
	t.Run("an approver edits, rejects, resolves, resumes and cancels", func(t *testing.T) {
		s.apply("brief", "turn_policy: {max_turns: 1}\ntools: {allow: [look], define: {look: {read_only: true, result: '1'}}}", "")
		browse(t, "desk", object{
			"url": s.HTTP, "token": approver.Token, "edit": s.refund(customer, "1005", "7000"), "reject": s.refund(customer, "1006", "8000"),
			"lost": s.refund(customer, "lost-7", "90"), "resume": s.run(customer, "brief", "Look.", call("", "look", "{}")),
			"cancel": s.run(customer, "brief", "Look again.", call("", "look", "{}")),
		})
		paid(t, "5500.25", 1)
		paid(t, "7000", 0)
		paid(t, "8000", 0)
		paid(t, "lost-7", 1)
	})
	t.Run("the administrator confirms for rein run and for nobody else, and sees hidden characters", func(t *testing.T) {
		s.apply("mailer", "tools: {allow: [mail], define: {mail: {requires_confirmation: true, input: {properties: {file: {type: string}}}, result: args.file}}}", "")
		mail, local := call("", "mail", `{"file":"a\u202etxt.pdf"}`), s.Admin()
		local.As.User = "local"
		browse(t, "confirm", object{"link": link(t, s.Admin()), "own": s.run(local, "mailer", "Mail it.", mail), "other": s.run(customer, "mailer", "Mail it.", mail)})
	})
	t.Run("another tenant sees nothing, and a revoked token ends its session", func(t *testing.T) {
		task := s.refund(customer, "1008", "5800")
		s.AwaitAudit()
		outsider := s.Client("other", "approver-1", "approver", "auditor")
		browse(t, "outsider", object{"link": link(t, outsider), "task": task, "revoke": []string{reintest.Binary, "token", "revoke", "--data", s.Dir, outsider.Token}})
	})
	// With REIN_PICTURES, that folder gets a picture of each page.
	t.Run("every page shows its data, in both themes and at a phone's width", func(t *testing.T) {
		given := object{
			"link": link(t, s.Client("acme", "operator-1", "approver", "auditor")), "pictures": os.Getenv("REIN_PICTURES"),
			"refund": s.refund(customer, "1009", "9500", "6000.00"), "denied": s.refund(customer, "1010", "12000"), "coding": s.mend(customer), "long": s.long(customer, 20),
		}
		s.refund(customer, "lost-11", "120")
		s.refund(customer, "1012", "40")
		s.outage(customer)
		s.AwaitAudit()
		browse(t, "tour", given)
	})
}

func TestThePagesOwnLogic(t *testing.T) {
	if out, err := exec.CommandContext(t.Context(), "node", "--test", "logic.test.mjs").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// BenchmarkPages times pages in the browser. scenes/timing.mjs does the same for any running system.
func BenchmarkPages(b *testing.B) {
	s := openShop(b)
	task := s.long(s.Client("acme", "customer-1"), 100)
	s.AwaitAudit()
	for b.Loop() {
		b.Log(browse(b, "timing", object{"link": link(b, s.Admin()), "task": task}))
	}
}
