package manifest

import "testing"

func TestConcealerFindsEachSpellingOfAValue(t *testing.T) {
	t.Setenv("SHORT", "secret")
	t.Setenv("LONG", "secret\"and+more\n")
	t.Setenv("TINY", "v2")
	got := Concealer("${SHORT}/${TINY}", "${LONG}").Replace(`secret v2 secret"and+more secret\"and+more secret%22and%2Bmore`)
	if want := "${SHORT} v2 ${LONG} ${LONG} ${LONG}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
