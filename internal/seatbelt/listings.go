package seatbelt

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Listening returns the ports that are open to connections or datagrams, from what `netstat -an` printed.
func Listening(netstat string) (ports []int) {
	for line := range strings.Lines(netstat) {
		fields := strings.Fields(line)
		if len(fields) < 5 || !strings.HasPrefix(fields[0], "udp") && fields[len(fields)-1] != "LISTEN" {
			continue
		}
		if port, err := strconv.Atoi(fields[3][strings.LastIndexByte(fields[3], '.')+1:]); err == nil {
			ports = append(ports, port)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// Columns are what ps must print for Family.
const Columns = "pid=,ppid=,pgid=,rss="

// Family returns the processes of a group with all their descendants, and the bytes that they hold in memory.
func Family(ps string, group int) (pids []int, memory uint64) {
	children, resident, member := map[int][]int{}, map[int]uint64{}, map[int]bool{}
	for line := range strings.Lines(ps) {
		var pid, parent, itsGroup int
		var kilobytes uint64
		if _, err := fmt.Sscan(line, &pid, &parent, &itsGroup, &kilobytes); err != nil {
			continue
		}
		children[parent], resident[pid] = append(children[parent], pid), kilobytes<<10
		if itsGroup == group {
			pids, member[pid] = append(pids, pid), true
		}
	}
	for i := 0; i < len(pids); i++ {
		memory += resident[pids[i]]
		for _, child := range children[pids[i]] {
			if !member[child] {
				pids, member[child] = append(pids, child), true
			}
		}
	}
	return pids, memory
}
