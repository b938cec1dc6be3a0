package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/show"
	"github.com/rein-harness/rein/internal/system"
	"github.com/rein-harness/rein/internal/wait"
	"github.com/rein-harness/rein/internal/wire"
)

// A command that finds no system running starts only the services that it needs. So a command that
// reads never moves a task on, in an environment that may lack the task's secrets.
var (
	gatewayOnly = []event.Service{event.Gateway}
	withAuditor = []event.Service{event.Gateway, event.Auditor}
)

// folderWait is how long a command waits for another that has the data folder and serves nobody.
const folderWait = 30 * time.Second

// session is a command's link to a system: one that was running, or else its own.
type session struct {
	client.Client
	connection api.Connection
	// hosted is set for the command's own.
	hosted bool
	close  func()
}

func (a *app) open(ctx context.Context, services []event.Service) (*session, error) {
	if a.server != "" {
		if a.token == "" {
			return nil, usagef("--server needs --token, or REIN_TOKEN")
		}
		if !strings.HasPrefix(a.server, "http://") && !strings.HasPrefix(a.server, "https://") {
			return nil, usagef("--server must be a URL, such as http://%s", gatewayAddress)
		}
		return a.session(api.Connection{HTTP: a.server}, nil), nil
	}
	for deadline := time.Now().Add(folderWait); ; {
		s, err := a.host(ctx, a.data, services)
		if !errors.Is(err, system.ErrInUse) {
			return s, err
		}
		if connection, err := wire.Announced(a.data); err == nil {
			return a.session(connection, nil), nil
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("%w, and has not got ready in %s", err, folderWait)
		}
		if err := wait.For(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// host starts an embedded system for this command.
func (a *app) host(ctx context.Context, dir string, services []event.Service) (*session, error) {
	folder, err := system.Lock(dir)
	if err != nil {
		return nil, err
	}
	credentials, err := keys.Folder(folder.Path("keys")).Init()
	var sys *system.System
	if err == nil {
		sys, err = system.Start(ctx, system.Config{
			Folder: folder, Data: dir, Services: services, Bus: bus.Options{Credentials: credentials}, Announce: len(services) == len(event.Services),
			Log: slog.New(show.Warnings{W: a.err}),
		})
	}
	if err != nil {
		folder.Unlock()
		return nil, err
	}
	return a.session(sys.Connection(), func() { sys.Close(); folder.Unlock() }), nil
}

func (a *app) session(c api.Connection, stop func()) *session {
	s := &session{Client: client.Client{URL: c.HTTP, Token: cmp.Or(a.token, c.Token)}, connection: c, hosted: stop != nil, close: stop}
	if stop == nil {
		s.close = func() {}
	}
	return s
}

// with runs do on a session. A system that it joins may be another command's, which can end at any
// moment, and then do runs again on the next. So do must be safe to repeat.
func (a *app) with(ctx context.Context, services []event.Service, do func(*session) error) error {
	for deadline := time.Now().Add(folderWait); ; {
		s, err := a.open(ctx, services)
		if err != nil {
			return err
		}
		err = do(s)
		s.close()
		if s.hosted || a.server != "" || !errors.Is(err, client.ErrUnreachable) || time.Now().After(deadline) || wait.For(ctx, 20*time.Millisecond) != nil {
			return err
		}
	}
}
