package seatbelt

import (
	"slices"
	"strings"
	"testing"
)

func TestTheRuleForTheLongestPathComesLast(t *testing.T) {
	profile := Profile([]Rule{{"/data/run/.git", Read}, {"/data/run", Write}, {"/data", None}, {"/data", Read}}, []int{5432})
	want := `(deny network-outbound (remote ip "localhost:5432"))
(allow file-read* (subpath "/data"))
(deny file-write* (subpath "/data"))
(deny file-read* file-write* (subpath "/data"))
(allow file-read* file-write* network-bind network-inbound network-outbound (subpath "/data/run"))
(allow file-read* (subpath "/data/run/.git"))
(deny file-write* (subpath "/data/run/.git"))
`
	if !strings.HasPrefix(profile, "(version 1)\n(deny default)\n") || !strings.HasSuffix(profile, want) {
		t.Errorf("the profile is\n%s", profile)
	}
}

func TestAPathStaysText(t *testing.T) {
	got := strings.TrimPrefix(Profile([]Rule{{"/a\\\"))\n(allow default) %s é", None}}, nil), base)
	if want := `(deny file-read* file-write* (subpath "/a\\\"))\n(allow default) %s é"))` + "\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestListeningPortsAreFound(t *testing.T) {
	got := Listening(`Active Internet connections (including servers)
Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)
tcp4       0      0  127.0.0.1.50000        127.0.0.1.7420         ESTABLISHED
tcp4       0      0  127.0.0.1.7420         *.*                    LISTEN
tcp6       0      0  ::1.7420               *.*                    LISTEN
tcp46      0      0  *.22                   *.*                    LISTEN
udp4       0      0  *.5353                 *.*
udp4       0      0  *.*                    *.*
`)
	if want := []int{22, 5353, 7420}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAFamilyHasOrphansOfItsGroupAndChildrenThatLeftIt(t *testing.T) {
	pids, memory := Family("  1 0 1 900\n 10 1 10 1\n 11 10 10 2\n 12 1 10 4\n 14 13 13 16\n 13 11 13 8\n 20 1 20 900\n", 10)
	if want := []int{10, 11, 12, 13, 14}; !slices.Equal(pids, want) || memory != 31<<10 {
		t.Errorf("got %v with %d bytes", pids, memory)
	}
}
