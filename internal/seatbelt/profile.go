// Package seatbelt writes profiles for the sandbox of macOS, and reads what that system's
// ps and netstat print. It is pure, so that it is tested on every system.
package seatbelt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Access is what a command may do with a path and all below it.
type Access int

// Of two rules for one path, the later of these wins.
const (
	Read Access = iota
	Write
	None
)

// Rule gives access to a path, which has no link in it. The rule for the longest path wins.
type Rule struct {
	Path   string
	Access Access
}

// base denies everything but what any program needs. Other services would act for the command outside its sandbox.
const base = `(version 1)
(deny default)
(allow process-fork process-exec)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow file-read-metadata)
(allow file-read* (literal "/") (literal "/private/etc/hosts") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(allow ipc-posix-sem)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
`

// Profile returns a profile with some rules. The loopback is the machine's own, so the ports
// on which something listens already are closed to the command.
func Profile(rules []Rule, taken []int) string {
	var profile strings.Builder
	profile.WriteString(base)
	for _, port := range taken {
		fmt.Fprintf(&profile, "(deny network-outbound (remote ip \"localhost:%d\"))\n", port)
	}
	// In a profile the last rule that matches wins, and a folder sorts before what is in it.
	for _, rule := range slices.SortedFunc(slices.Values(rules), func(a, b Rule) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.Access, b.Access))
	}) {
		fmt.Fprintf(&profile, sentences[rule.Access], `(subpath "`+quoted.Replace(rule.Path)+`")`)
	}
	return profile.String()
}

var sentences = map[Access]string{
	Read:  "(allow file-read* %[1]s)\n(deny file-write* %[1]s)\n",
	Write: "(allow file-read* file-write* network-bind network-inbound network-outbound %[1]s)\n",
	None:  "(deny file-read* file-write* %[1]s)\n",
}

var quoted = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)
