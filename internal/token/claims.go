package token

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
)

// OIDC says which issuer's tokens are accepted, and how their claims map to a principal.
type OIDC struct {
	Issuer, Audience string
	// Tenant is that of every token. Without it, TenantClaim names the claim.
	Tenant, TenantClaim string
	UserClaim           string
	RoleClaims          []string
	// Roles gives the roles of each value of RoleClaims. If it is empty, the values are the roles.
	Roles map[string][]string
}

// Check returns what is wrong with the settings, in the words of their flags.
func (o OIDC) Check() error {
	switch {
	case !trusted(o.Issuer):
		return errors.New("--oidc-issuer must be an https URL, or an http one on this machine")
	case o.Audience == "":
		return errors.New("--oidc-issuer needs --oidc-audience, or a token made for any other application would do")
	case (o.Tenant == "") == (o.TenantClaim == ""):
		return errors.New("--oidc-issuer needs either --oidc-tenant or --oidc-tenant-claim")
	case o.Tenant == api.LocalTenant:
		return fmt.Errorf("--oidc-tenant must not be %s, which is the administrator's", api.LocalTenant)
	}
	for _, roles := range o.Roles {
		if err := checkRoles(roles); err != nil {
			return fmt.Errorf("--oidc-role: %w", err)
		}
	}
	return api.CheckName("--oidc-tenant", cmp.Or(o.Tenant, "from the claim"))
}

// trusted reports whether what is fetched from an address is safe from change on its way.
func trusted(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http" && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()))
}

// holder maps the claims of a token whose signature is good.
func (o OIDC) holder(claims event.JSON) (who api.TokenRequest, err error) {
	if who.Tenant = o.Tenant; who.Tenant == "" {
		if who.Tenant, err = name(claims, o.TenantClaim); err != nil {
			return who, err
		}
	}
	if who.User, err = name(claims, o.UserClaim); err != nil {
		return who, err
	}
	if who.Tenant == api.LocalTenant {
		return who, fmt.Errorf("the tenant %s is the administrator's", api.LocalTenant)
	}
	if o.UserClaim == "email" && strings.Trim(string(claim(claims, "email_verified")), `"`) == "false" {
		return who, errors.New("its email is not verified")
	}
	for _, path := range o.RoleClaims {
		found := values(claim(claims, path))
		if path == "scope" || path == "scp" {
			found = strings.Fields(strings.Join(found, " "))
		}
		for _, value := range found {
			if len(o.Roles) == 0 || value == api.RoleAgent { // no mapping may lose the role that takes rights away
				who.Roles = append(who.Roles, value)
			}
			who.Roles = append(who.Roles, o.Roles[value]...)
		}
	}
	slices.Sort(who.Roles)
	who.Roles = slices.Compact(who.Roles)
	return who, checkRoles(who.Roles)
}

// name returns a claim that must hold exactly one name.
func name(claims event.JSON, path string) (string, error) {
	found := values(claim(claims, path))
	if len(found) != 1 {
		return "", fmt.Errorf("the claim %s must have one value, and has %d", path, len(found))
	}
	return found[0], api.CheckName("the claim "+path, found[0])
}

// claim follows a path with dots. A name may have dots of its own, as a URL has, so the longest that exists is taken.
func claim(value event.JSON, path string) event.JSON {
	var members map[string]event.JSON
	if json.Unmarshal(value, &members) != nil {
		return nil
	}
	if found, ok := members[path]; ok {
		return found
	}
	for dot := strings.LastIndex(path, "."); dot > 0; dot = strings.LastIndex(path[:dot], ".") {
		if found, ok := members[path[:dot]]; ok {
			return claim(found, path[dot+1:])
		}
	}
	return nil
}

// values returns a string, a number as it is written, those of a list, or the names of an object.
func values(value event.JSON) (all []string) {
	var text string
	var items []event.JSON
	var members map[string]event.JSON
	switch {
	case value.Kind() == '0':
		return []string{string(value)}
	case value.Kind() == '"' && json.Unmarshal(value, &text) == nil:
		return []string{text}
	case json.Unmarshal(value, &members) == nil:
		return slices.Collect(maps.Keys(members))
	case json.Unmarshal(value, &items) == nil:
		for _, item := range items {
			if item.Kind() == '"' || item.Kind() == '0' {
				all = append(all, values(item)...)
			}
		}
	}
	return all
}
