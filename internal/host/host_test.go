package host

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
)

func list(t *testing.T, entries string) (l List) {
	t.Helper()
	for entry := range strings.FieldsSeq(entries) {
		p, err := Parse(entry)
		if err != nil {
			t.Fatal(err)
		}
		l = append(l, p)
	}
	return l
}

func TestAnEntryAllowsItsHostsAndNoOthers(t *testing.T) {
	for _, c := range []struct{ entries, allowed, refused string }{
		{"", "", "https://example.com"},
		{
			"API.example.com.", "https://api.example.com/x?y http://Api.Example.COM. https://api.example.com:443 https://api。example。com",
			`https://example.com https://x.api.example.com https://xapi.example.com https://api.example.com.other.test https://api.example.com:8443
			https://api.example.com@other.test https://me@api.example.com https://other.test#api.example.com https://other.test\.api.example.com
			ftp://api.example.com api.example.com https:api.example.com https://api.example.com.. https://api.example.com:0 https://api.example.com:65979`,
		},
		{"*.example.com", "https://a.example.com https://a_b.r3--c.example.com", "https://example.com https://.example.com https://badexample.com https://*.example.com"},
		{"a.test:8443 b.test:*", "https://a.test:8443 http://b.test:1 https://b.test", "https://a.test"},
		{"bücher.test xn--caf-dma.test", "https://xn--bcher-kva.test https://BÜCHER.test https://café.test", "https://bucher.test"},
		{
			"127.0.0.1:8080 [::1]:81 fd00::1 10.1.0.0/16:90 [fd01::/16]:91", "http://127.0.0.1:8080 http://[::ffff:127.0.0.1]:8080 http://[0::1]:81 http://[fd00::1] http://10.1.2.3:90 http://[fd01::2]:91",
			"http://127.0.0.1 http://localhost:8080 http://127.1:8080 http://[::1] http://10.2.0.1:90 http://[fd00::1%25eth0]",
		},
		{"*", "https://example.com http://1.2.3.4", "https://example.com:22 http://127.0.0.1 http://[::1] http://2130706433 http://0x7f.1 http://0177.0.0.1 http://１２７.0.0.1"},
	} {
		l := list(t, c.entries)
		for address := range strings.FieldsSeq(c.allowed) {
			if err := l.CheckURL(address); err != nil {
				t.Errorf("%q refuses %s: %v", c.entries, address, err)
			}
		}
		for address := range strings.FieldsSeq(c.refused) {
			if !errors.As(l.CheckURL(address), new(Refusal)) {
				t.Errorf("%q allows %s", c.entries, address)
			}
		}
	}
}

func TestABadEntrySaysWhatIsWrong(t *testing.T) {
	for entry, want := range map[string]string{
		"https://example.com": "scheme", "example.com/api": "path", "a.*.com": `"*"`, "*example.com": `"*"`, "example.com:": "port", "example.com:70000": "port",
		"": "not valid", ":80": "not valid", "a b": "not valid", "a..b": "not valid", "me@example.com": "not valid", "127.1": "four decimal", strings.Repeat("a.", 999): "too long",
	} {
		if _, err := Parse(entry); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q gives %v, want %q", entry, err, want)
		}
	}
}

func TestAnAddressThatIsNotPublicMustBeListedItself(t *testing.T) {
	check := func(entries, addresses string, port int, want bool) {
		t.Helper()
		for address := range strings.FieldsSeq(addresses) {
			if err := list(t, entries).CheckAddress(netip.MustParseAddr(address), port); (err == nil) != want {
				t.Errorf("%q on %s, port %d: %v", entries, address, port, err)
			}
		}
	}
	check("example.com", "1.2.3.4 172.32.0.1 100.128.0.1 2600::1 ::ffff:1.2.3.4 64:ff9b::1.2.3.4", 443, true)
	check("*:*", `0.0.0.0 127.0.0.2 10.0.0.1 172.31.0.1 192.168.0.1 169.254.1.1 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255
		:: ::1 ::127.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: 2001::1 fd00::1 fe80::1 fe80::1%eth0 ff02::1`, 443, false)
	check("localhost:8080 10.0.0.0/8:8080", "127.0.0.1 ::1 10.9.9.9", 8080, true)
	check("localhost:8080 10.0.0.0/8:8080", "127.0.0.1 10.9.9.9", 443, false)
	check("localhost:8080 10.0.0.0/8:8080", "192.168.0.1", 8080, false)
}
