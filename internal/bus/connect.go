package bus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/wait"
)

// join makes a service's first connection.
func (b *Bus) join(ctx context.Context, cred keys.Credential) (*Conn, error) {
	for failures := 0; ; failures++ {
		c, err := b.connect(cred)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			// The server puts a login that it does not know to a gateway. With none there, its refusal
			// takes longer than a connection that is meant to fail over quickly may wait.
			if probe, refusal := b.connect(cred, nats.Timeout(15*time.Second)); refusal == nil {
				probe.nc.Close()
			} else {
				err = refusal
			}
		}
		// Meanwhile it may send its first ping, for which the library has no error of its own.
		if errors.Is(err, nats.ErrAuthorization) || err != nil && strings.Contains(err.Error(), "got 'PING'") {
			return nil, fmt.Errorf("the server does not accept this login; give it the output of `rein keys nats-config` for these keys (%w)", err)
		}
		if !b.opts.Patient || !unreachable(err) || wait.For(ctx, backoff(failures)) != nil {
			return c, err
		}
		if failures%60 == 0 {
			b.log.Warn("waiting for NATS", "service", cred.Service, "error", err)
		}
	}
}

// unreachable tells a server that may yet come from one that refuses the login or is not trusted.
func unreachable(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op != "remote error" // a TLS alert
	}
	return errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF)
}

func (b *Bus) connect(cred keys.Credential, more ...nats.Option) (*Conn, error) {
	pair, err := nkeys.FromSeed([]byte(cred.NATSSeed))
	if err != nil {
		return nil, err
	}
	public, err := pair.PublicKey()
	if err != nil {
		return nil, err
	}
	opts := append([]nats.Option{
		nats.Name("rein " + string(cred.Service)), nats.CustomInboxPrefix(inboxPrefix(cred.Service)),
		nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond), nats.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
		nats.IgnoreAuthErrorAbort(), nats.PingInterval(2 * time.Second), nats.FlusherTimeout(10 * time.Second),
		// A write that waited out a disconnection would act on what its sender knew before.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			b.log.Warn("NATS reports an error", "service", cred.Service, "error", err)
		}),
	}, slices.Concat(b.opts.NATS, more)...)
	var nc *nats.Conn
	ownLogin := strings.Contains(b.opts.URL, "@")
	if !ownLogin {
		nc, err = nats.Connect(b.opts.URL, append(opts, nats.Nkey(public, pair.Sign))...)
	}
	unguarded := ownLogin || errors.Is(err, nats.ErrNkeysNotSupported)
	if unguarded {
		if len(b.conns) == 0 {
			b.log.Warn("this NATS server does not keep the services apart: configure it with `rein keys nats-config`")
		}
		nc, err = nats.Connect(b.opts.URL, opts...)
	}
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(requestTimeout), jetstream.WithPublishAsyncTimeout(2*requestTimeout))
	c := &Conn{Bus: b, cred: cred, nc: nc, js: js, unguarded: unguarded}
	if err == nil && cred.Service == event.Executor {
		err = c.listenForAnswers()
	}
	if err != nil {
		nc.Close()
		return nil, err
	}
	return c, nil
}
