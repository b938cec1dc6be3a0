package bus

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/schemas"
)

func TestEverySubjectOfATokenIsDocumented(t *testing.T) {
	var document struct {
		Channels map[string]struct{ Address string }
	}
	if err := schemas.Read("asyncapi.yaml", &document); err != nil {
		t.Fatal(err)
	}
	var addresses []string
	for _, channel := range document.Channels {
		addresses = append(addresses, regexp.MustCompile(`\{\w+\}`).ReplaceAllString(channel.Address, "x"))
	}
	for _, holder := range []api.TokenRequest{{Tenant: "x", User: "x", Roles: []string{api.RoleApprover}}, {Tenant: "x", Workers: []string{"x"}}} {
		_, rights := tokenRights(api.Token{TokenRequest: holder})
		for _, right := range slices.Concat(rights.Publish, rights.Subscribe) {
			subject, _, _ := strings.Cut(right, " ")
			if !strings.HasPrefix(subject, "_") && !slices.Contains(addresses, strings.NewReplacer("*", "x", ">", "x").Replace(subject)) {
				t.Errorf("schemas/asyncapi.yaml lacks %s", subject)
			}
		}
	}
}
