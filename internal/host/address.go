package host

import (
	"fmt"
	"net/netip"
	"slices"
)

var (
	// special holds the blocks that IANA keeps off the public internet, and the one public address
	// at which a cloud (Azure) serves its own machines.
	special = blocks(
		"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "168.63.129.16/32", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24",
		"192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3",
		"2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20",
	)
	// Every public IPv6 address is in globalIPv6. One in nat64 stands for the IPv4 address at its end.
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
)

func blocks(written ...string) (all []netip.Prefix) {
	for _, block := range written {
		all = append(all, netip.MustParsePrefix(block))
	}
	return all
}

func public(addr netip.Addr) bool {
	if nat64.Contains(addr) {
		addr, _ = netip.AddrFromSlice(addr.AsSlice()[12:])
	}
	return (addr.Is4() || globalIPv6.Contains(addr)) && !slices.ContainsFunc(special, func(block netip.Prefix) bool { return block.Contains(addr) })
}

// CheckAddress returns why a connection to an allowed host may not go to this address, as a Refusal,
// or nil. Whoever owns a name can point it anywhere, so one that is not public must be listed itself.
func (l List) CheckAddress(addr netip.Addr, port int) error {
	addr = addr.Unmap()
	if public(addr) || slices.ContainsFunc(l, func(p Pattern) bool {
		return p.opens(port) && (p.block.Contains(addr) || p.name == "localhost" && addr.IsLoopback())
	}) {
		return nil
	}
	return Refusal(fmt.Sprintf("the address %s is not public, and is not itself listed for port %d", addr, port))
}
