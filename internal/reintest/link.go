package reintest

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"syscall"
	"testing"
)

// Condition is the state of a link.
type Condition int

// The conditions of a link. Bytes that are held up arrive late once it is sound again, as they do over TCP.
const (
	Sound Condition = iota
	// Severed closes every connection, and each new one.
	Severed
	// Stalled holds up both directions, Mute only what the caller sends, and Deaf only what it is sent.
	Stalled
	Mute
	Deaf
)

// Link is a loopback TCP proxy that can fail as networks do.
type Link struct {
	// Addr is what to dial in place of the target.
	Addr string

	mu        sync.Mutex
	changed   *sync.Cond
	condition Condition
	open      map[net.Conn]bool
}

// NewLink returns a sound link to an address.
func NewLink(t testing.TB, target string) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	l := &Link{Addr: listener.Addr().String(), open: map[net.Conn]bool{}}
	l.changed = sync.NewCond(&l.mu)
	t.Cleanup(func() { _ = listener.Close(); l.Set(Severed) })
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go l.join(caller, target)
		}
	}()
	return l
}

// Set changes the link's condition.
func (l *Link) Set(c Condition) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.condition = c; c == Severed {
		for conn := range l.open {
			_ = conn.Close()
		}
	}
	l.changed.Broadcast()
}

func (l *Link) join(caller net.Conn, target string) {
	defer func() { _ = caller.Close() }()
	l.mu.Lock()
	severed := l.condition == Severed
	l.open[caller] = true
	l.mu.Unlock()
	defer func() { l.mu.Lock(); delete(l.open, caller); l.mu.Unlock() }()
	if severed {
		return
	}
	callee, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var wg sync.WaitGroup
	wg.Go(func() { l.carry(callee, caller, Mute) })
	l.carry(caller, callee, Deaf)
	wg.Wait()
}

func (l *Link) carry(to, from net.Conn, held Condition) {
	defer func() { _ = to.Close() }()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		l.mu.Lock()
		for l.condition == Stalled || l.condition == held {
			l.changed.Wait()
		}
		l.mu.Unlock()
		if _, lost := to.Write(buffer[:n]); err != nil || lost != nil {
			return
		}
	}
}

var handedOut sync.Map

// FreeAddr returns a loopback address below the range that the system hands out, so that
// no outgoing connection takes it while its process restarts.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range 100 {
		addr := "127.0.0.1:" + strconv.Itoa(12000+rand.IntN(18000)) //nolint:gosec // a port is no secret
		if _, again := handedOut.LoadOrStore(addr, true); again {
			continue
		}
		if listener, err := net.Listen("tcp", addr); err == nil {
			Must(t, listener.Close())
			return addr
		}
	}
	t.Fatal("found no free port")
	return ""
}

// refusingAddr returns a loopback address that is bound and does not listen.
func refusingAddr(t testing.TB) string {
	t.Helper()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	Must(t, err)
	syscall.CloseOnExec(socket)
	t.Cleanup(func() { _ = syscall.Close(socket) })
	Must(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(socket)
	Must(t, err)
	return "127.0.0.1:" + strconv.Itoa(bound.(*syscall.SockaddrInet4).Port)
}
