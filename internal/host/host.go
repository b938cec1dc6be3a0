// Package host matches addresses against an allow-list. It is pure.
package host

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// The ports of an entry that names none, and of one that ends in ":*".
const (
	webPorts = 0
	anyPort  = -1
)

// Pattern is one entry of an allow-list.
type Pattern struct {
	// An entry has a name, which may start with "*", or else a block of addresses.
	name  string
	block netip.Prefix
	port  int
}

// List is the hosts that may be reached. An empty one allows none.
type List []Pattern

// Refusal says why a list does not allow a host.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Parse reads an entry: a name, "*." and a name, "*", an address or a CIDR block, and then perhaps
// ":" and a port or "*". With no port it allows 80 and 443.
func Parse(entry string) (Pattern, error) {
	p, err := parse(entry)
	if err != nil {
		return Pattern{}, fmt.Errorf("%q is not a host such as api.example.com, *.example.com or localhost:8080: %w", entry, err)
	}
	return p, nil
}

func parse(entry string) (p Pattern, err error) {
	if strings.Contains(entry, "://") {
		return p, errors.New("leave out the scheme and the path")
	}
	// An IPv6 address has a port only after its brackets.
	if i := strings.LastIndexByte(entry, ':'); i >= 0 && (strings.Count(entry, ":") == 1 || entry[max(i-1, 0)] == ']') {
		if p.port = anyPort; entry[i+1:] != "*" {
			if p.port, err = parsePort(entry[i+1:]); err != nil {
				return p, err
			}
		}
		entry = entry[:i]
	}
	if strings.HasPrefix(entry, "[") && strings.HasSuffix(entry, "]") {
		entry = entry[1 : len(entry)-1]
	}
	switch parent, wild := strings.CutPrefix(entry, "*."); {
	case entry == "*":
		p.name = entry
	case wild:
		p.name, err = spell(parent)
		p.name = "*." + p.name
	case strings.Contains(entry, "/"):
		if p.block, err = netip.ParsePrefix(entry); err != nil {
			err = errors.New("it has a path, or is not a CIDR block")
		}
	default:
		var addr netip.Addr
		if p.name, addr, err = identify(entry); addr.IsValid() {
			p.block = netip.PrefixFrom(addr, addr.BitLen())
		}
	}
	return p, err
}

func parsePort(text string) (int, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("a port is a number from 1 to 65535")
	}
	return int(port), nil
}

// identify reads a host as either a name or an address.
func identify(host string) (string, netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		return "", addr.Unmap(), nil
	}
	name, err := spell(host)
	return name, netip.Addr{}, err
}

var (
	// Real names have underscores and double hyphens, which idna.Lookup refuses.
	lookup = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	labels = regexp.MustCompile(`^([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}$`)
	// Some resolvers read 2130706433 or 0x7f.1 as an address.
	numeric = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

const maxNameBytes = 253

// spell gives a name its one spelling: in ASCII and lower case, with no dot at the end.
func spell(name string) (string, error) {
	if len(name) > 4*maxNameBytes {
		return "", errors.New("the name is too long")
	}
	ascii, err := lookup.ToASCII(name)
	switch ascii = strings.TrimSuffix(ascii, "."); {
	case strings.Contains(name, "*"):
		return "", errors.New(`"*" stands only for the whole first part of a name`)
	case err != nil || len(ascii) > maxNameBytes || !labels.MatchString(ascii):
		return "", errors.New("the name is not valid")
	case numeric.MatchString(ascii):
		return "", errors.New("an IPv4 address is four decimal numbers")
	}
	return ascii, nil
}

func (p Pattern) opens(port int) bool {
	return p.port == port || p.port == anyPort || p.port == webPorts && (port == 80 || port == 443)
}

func (p Pattern) covers(name string, addr netip.Addr) bool {
	if suffix, wild := strings.CutPrefix(p.name, "*"); wild {
		return strings.HasSuffix(name, suffix)
	}
	return name != "" && name == p.name || p.block.Contains(addr)
}

// CheckURL returns why an address may not be requested, as a Refusal, or nil.
func (l List) CheckURL(address string) error {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return Refusal("the address is not an http or https URL")
	case u.User != nil:
		return Refusal("the address has a user name before its host")
	}
	return l.CheckHost(u.Hostname(), Port(u))
}

// Port returns the port that an http or https URL leads to.
func Port(u *url.URL) string {
	if port := u.Port(); port != "" {
		return port
	} else if u.Scheme == "https" {
		return "443"
	}
	return "80"
}

// CheckHost returns why a host may not be reached on a port, as a Refusal, or nil.
// Whoever connects must also ask CheckAddress about what a name resolves to.
func (l List) CheckHost(host, port string) error {
	name, addr, err := identify(host)
	number, bad := parsePort(port)
	if err != nil {
		return Refusal(fmt.Sprintf("%.100q is not a host: %v", host, err))
	} else if bad != nil {
		return Refusal(bad.Error())
	}
	covers := func(p Pattern) bool { return p.covers(name, addr) }
	switch {
	case !slices.ContainsFunc(l, covers):
		return Refusal(host + " is not an allowed host")
	case !slices.ContainsFunc(l, func(p Pattern) bool { return covers(p) && p.opens(number) }):
		return Refusal(fmt.Sprintf("%s is not allowed on port %d", host, number))
	case addr.IsValid():
		return l.CheckAddress(addr, number)
	}
	return nil
}
