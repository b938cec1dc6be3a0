package token

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/rein-harness/rein/internal/event"
)

func TestClaimsMapToAPrincipal(t *testing.T) {
	roles := func(paths ...string) OIDC { return OIDC{Tenant: "acme", RoleClaims: paths} }
	groups := OIDC{Tenant: "acme", RoleClaims: []string{"groups"}, Roles: map[string][]string{"CN=Finance,O=x": {"approver", "clerk"}}}
	many := `"a"`
	for i := range 100 {
		many += fmt.Sprintf(`,"group %d"`, i)
	}
	for _, c := range []struct {
		settings     OIDC
		claims, want string
	}{
		{roles("roles"), `{"sub":"ann"}`, "acme ann []"},
		{roles("roles"), `{"sub":"ann","roles":["b","a","b",null,["auditor"]]}`, "acme ann [a b]"},
		{roles("roles"), `{"sub":"ann","roles":"not approver"}`, `acme ann [not approver]`},
		{roles("scope"), `{"sub":"ann","scope":"openid auditor"}`, "acme ann [auditor openid]"},
		{roles("realm_access.roles", "resource_access.my.app.roles"), `{"sub":"ann","realm_access":{"roles":["a"]},"resource_access":{"my.app":{"roles":["b"]}}}`, "acme ann [a b]"},
		{roles("https://example.com/claims.roles"), `{"sub":"ann","https://example.com/claims":{"roles":{"approver":{"1":"x"}}}}`, "acme ann [approver]"},
		{groups, `{"sub":"ann","groups":["CN=Finance,O=x","auditor","agent"]}`, "acme ann [agent approver clerk]"},
		{groups, `{"sub":"ann","groups":[` + many + `]}`, "acme ann []"},
		{roles("groups"), `{"sub":"ann","groups":[` + many + `]}`, "at most 32"},
		{OIDC{TenantClaim: "org.id"}, `{"sub":"ann","org":{"id":12345678901234567890}}`, "12345678901234567890 ann []"},
		{OIDC{TenantClaim: "org"}, `{"sub":"ann","org":["acme"]}`, "acme ann []"},
		{OIDC{TenantClaim: "org"}, `{"sub":"ann","org":["acme","other"]}`, "org must have one value"},
		{OIDC{TenantClaim: "org"}, `{"sub":"ann"}`, "org must have one value"},
		{OIDC{TenantClaim: "org"}, `{"sub":"admin","org":"local"}`, "administrator's"},
		{roles(), `{"sub":""}`, "sub is required"},
		{roles(), `{"sub":"a\nb"}`, "control characters"},
		{OIDC{Tenant: "acme", UserClaim: "email"}, `{"email":"a@b.c","email_verified":true}`, "acme a@b.c []"},
		{OIDC{Tenant: "acme", UserClaim: "email"}, `{"email":"a@b.c","email_verified":"false"}`, "not verified"},
	} {
		c.settings.UserClaim = cmp.Or(c.settings.UserClaim, "sub")
		who, err := c.settings.holder(event.JSON(c.claims))
		got := fmt.Sprint(who.Tenant, " ", who.User, " ", who.Roles)
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.100s gives %s (%v), want %s", c.claims, got, err, c.want)
		}
	}
}

func TestKeysComeOnlyOverHTTPSOrLoopback(t *testing.T) {
	for address, want := range map[string]bool{
		"https://example.com/realm": true, "http://localhost:8080": true, "http://[::1]:8080": true,
		"http://example.com": false, "http://localhost.example.com": false, "example.com": false, "https://": false,
	} {
		if trusted(address) != want {
			t.Errorf("%s is trusted: %v", address, !want)
		}
	}
}
