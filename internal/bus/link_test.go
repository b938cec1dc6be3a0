package bus_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
)

// link is one process's network path to its site's server, which a test can break.
type link struct {
	site *site

	mu    sync.Mutex
	conns []net.Conn
	down  bool
	// While dice is set, one publish to the log in oneIn goes wrong.
	dice   *rand.Rand
	oneIn  int
	faults [3]int
}

// The ways in which a publish goes wrong.
const (
	cutBefore = iota
	cutWithin
	ackLost
)

func (l *link) Dial(network, _ string) (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down {
		return nil, errors.New("the link is down")
	}
	conn, err := net.Dial(network, l.site.addr.Load().(string))
	if err != nil {
		return nil, err
	}
	l.conns = append(l.conns, conn)
	return &wire{Conn: conn, link: l}, nil
}

// cut drops every connection, and lets none be made until mend.
func (l *link) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		_ = conn.Close()
	}
	l.conns, l.down = nil, true
}

func (l *link) mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = false
}

func (l *link) misbehave(seed uint64, oneIn int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dice, l.oneIn = rand.New(rand.NewPCG(seed, 0)), oneIn
}

// fault picks what befalls these bytes, or -1. The kinds take turns, so that each is sure to occur.
func (l *link) fault(sent []byte) (kind, at int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dice == nil || !bytes.Contains(sent, []byte("HPUB rein.log.")) || l.dice.IntN(l.oneIn) != 0 {
		return -1, 0
	}
	kind = (l.faults[cutBefore] + l.faults[cutWithin] + l.faults[ackLost]) % len(l.faults)
	l.faults[kind]++
	return kind, l.dice.IntN(len(sent))
}

func (l *link) suffered() [3]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.faults
}

type wire struct {
	net.Conn
	*link
	// deaf is guarded by the link's lock.
	deaf bool
}

func (w *wire) Write(b []byte) (int, error) {
	switch kind, at := w.fault(b); kind {
	case cutWithin:
		_, _ = w.Conn.Write(b[:at])
		fallthrough
	case cutBefore:
		return len(b), w.Close()
	case ackLost:
		w.mu.Lock()
		w.deaf = true
		w.mu.Unlock()
	}
	return w.Conn.Write(b)
}

// Read on a deaf wire throws away the server's next acknowledgement, and the connection with it.
func (w *wire) Read(b []byte) (int, error) {
	n, err := w.Conn.Read(b)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.deaf && bytes.Contains(b[:n], []byte(`"stream":"REIN_LOG"`)) {
		return 0, errors.Join(net.ErrClosed, w.Close())
	}
	return n, err
}
