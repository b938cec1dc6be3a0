package bus

import (
	"regexp"
	"testing"

	"pgregory.net/rapid"
)

func TestAnyIdentityRoundTripsThroughItsSubject(t *testing.T) {
	twoTokens := regexp.MustCompile(`^rein\.in\.[\w%-]+\.[\w%-]+$`)
	id := rapid.OneOf(rapid.StringMatching(`[a.*>% +]{1,6}`), rapid.Map(rapid.SliceOfN(rapid.Byte(), 1, 20), func(b []byte) string { return string(b) }))
	rapid.Check(t, func(t *rapid.T) {
		tenant, user := id.Draw(t, "tenant"), id.Draw(t, "user")
		subject := InSubject(tenant, user)
		if gotTenant, gotUser, err := Sender(subject); err != nil || gotTenant != tenant || gotUser != user || !twoTokens.MatchString(subject) {
			t.Fatalf("%s gives %q, %q, %v", subject, gotTenant, gotUser, err)
		}
	})
}

func TestAnIdentityHasOneSpelling(t *testing.T) {
	for _, subject := range []string{"rein.in.acme", "rein.in.a.b.c", "rein.in.acme.%61nn", "rein.in.acme.a%2eb", "rein.in.acme.a@b", "rein.in.acme.%", "rein.in.acme.*", "acme.ann"} {
		if tenant, user, err := Sender(subject); err == nil {
			t.Errorf("%s is taken for %q of %q", subject, user, tenant)
		}
	}
	if Key("a", "") == Key("a") || Key("", "a") != "%.a" {
		t.Errorf("an empty id has no token of its own: %s", Key("", "a"))
	}
}
