package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/internal/bus"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/show"
	"github.com/rein-harness/rein/internal/system"
	"github.com/rein-harness/rein/internal/wait"
)

const gatewayAddress = "127.0.0.1:7420"

// serving is the flags of a command that runs services.
type serving struct {
	system.Config
	keys, ca, cert, key      string
	maxLog, model, workspace string
	files, roles             []string
}

func (s *serving) flags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&s.files, "file", "f", nil, "a manifest to apply; repeat for more")
	modelFlag(cmd, &s.model)
	workspaceFlag(cmd, &s.workspace)
	flags.StringVar(&s.Listen, "listen", "", "the HTTP `address`; port 0 picks a free one (default "+gatewayAddress+" with a gateway)")
	flags.StringVar(&s.Bus.URL, "nats", "", "the `URL`s of an external NATS, with commas between")
	flags.StringVar(&s.ca, "nats-ca", "", "the `file` of the certificate authority that signed NATS's certificates")
	flags.StringVar(&s.cert, "nats-cert", "", "the `file` of a client certificate for NATS")
	flags.StringVar(&s.key, "nats-key", "", "the `file` of that certificate's key")
	clickhouseFlag(cmd, &s.ClickHouse)
	retainFlag(cmd, &s.Retain)
	keysFlag(cmd, &s.keys)
	flags.IntVar(&s.Bus.Partitions, "partitions", 0, "partitions of a new log (default 1 embedded, 16 external)")
	flags.IntVar(&s.Bus.Replicas, "replicas", 0, "NATS replicas of a new log (default 3 in a cluster)")
	flags.IntVar(&s.Concurrency, "concurrency", 0, "jobs that each service runs at once (default by service)")
	flags.StringVar(&s.maxLog, "max-log-bytes", humanize.IBytes(bus.DefaultMaxLogBytes), "the `size` of the log at which new tasks are refused")
	flags.DurationVar(&s.Bus.Drain, "drain", 25*time.Second, "how long a write in flight may delay a shutdown")
	cmd.MarkFlagsRequiredTogether("nats-cert", "nats-key")
	s.accessFlags(cmd)
}

func keysFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "keys", "", "the `folder` of the services' keys (default keys in the data folder)")
}

func (a *app) keysFolder(dir string) keys.Folder {
	return keys.Folder(cmp.Or(dir, filepath.Join(a.data, "keys")))
}

// complete checks the flags, and fills in the rest of the configuration.
func (s *serving) complete(ctx context.Context, a *app) (err error) {
	if s.Bus.MaxLogBytes, err = humanize.ParseBytes(s.maxLog); err != nil || s.Bus.MaxLogBytes < 1<<20 {
		return usagef("--max-log-bytes must be a size of at least 1MiB, such as 16GiB")
	}
	if s.Bus.Partitions < 0 || s.Bus.Partitions > bus.MaxPartitions || s.Bus.Replicas < 0 || s.Bus.Replicas > 5 || s.Concurrency < 0 {
		return usagef("--partitions is 1 to %d, --replicas 1 to 5, and --concurrency at least 1", bus.MaxPartitions)
	}
	if s.Bus.URL == "" && s.Bus.Replicas > 1 {
		return usagef("--replicas needs a NATS cluster, named with --nats")
	}
	if err := s.completeAccess(); err != nil {
		return usage{err}
	}
	if s.ca != "" {
		s.Bus.NATS = append(s.Bus.NATS, nats.RootCAs(s.ca))
	}
	if s.cert != "" {
		s.Bus.NATS = append(s.Bus.NATS, nats.ClientCert(s.cert, s.key))
	}
	if slices.Contains(s.Services, event.Gateway) {
		s.Listen = cmp.Or(s.Listen, gatewayAddress)
	} else if len(s.files) > 0 {
		return usagef("only the gateway applies manifests")
	}
	names := map[string]string{}
	for _, file := range s.files {
		bundle, agent, err := source{file, s.model, s.workspace}.load(ctx)
		if err != nil {
			return err
		}
		if other, ok := names[agent.Name]; ok {
			return usagef("%s and %s both name the agent %s", other, file, agent.Name)
		}
		if names[agent.Name] = file; len(s.Services) > 1 {
			a.warnUnset(agent)
		}
		a.noteModelless(agent)
		s.Agents = append(s.Agents, bundle)
	}
	s.Log, s.Data, s.Keys = a.log, a.data, string(a.keysFolder(s.keys))
	return nil
}

func (a *app) up() *cobra.Command {
	s := serving{Config: system.Config{Services: event.Services, AwaitAudit: true, Announce: true}}
	cmd := &cobra.Command{Use: "up", Short: "Run every service in one process", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) (err error) {
		if err := s.complete(cmd.Context(), a); err != nil {
			return err
		}
		// A command that only reads has the folder for a moment.
		for deadline := time.Now().Add(3 * time.Second); ; {
			if s.Folder, err = system.Lock(a.data); !errors.Is(err, system.ErrInUse) || time.Now().After(deadline) || wait.For(cmd.Context(), 20*time.Millisecond) != nil {
				break
			}
		}
		if err != nil {
			return err
		}
		defer s.Folder.Unlock()
		if s.Bus.Credentials, err = a.keysFolder(s.keys).Init(); err != nil {
			return err
		}
		return a.stay(cmd.Context(), s.Config)
	}}
	s.flags(cmd)
	cmd.Flags().StringVar(&s.NATSListen, "nats-listen", "127.0.0.1:0", "the embedded NATS server's `address`")
	return cmd
}

func (a *app) serve() *cobra.Command {
	var s serving
	cmd := &cobra.Command{
		Use: "serve SERVICE", Short: "Run one service, on an external NATS", ValidArgs: serviceNames(), Args: cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		Long: fmt.Sprintf("Run one of %v, on an external NATS.", event.Services),
		RunE: func(cmd *cobra.Command, args []string) error {
			service := event.Service(args[0])
			if s.Services = []event.Service{service}; s.Bus.URL == "" {
				return usagef("serve needs --nats; `rein up` runs everything with no other server")
			}
			if err := s.complete(cmd.Context(), a); err != nil {
				return err
			}
			credential, err := a.keysFolder(s.keys).Load(service)
			if errors.Is(err, fs.ErrNotExist) {
				return usagef("%v: make the services' keys with `rein keys init`, and name their folder with --keys", err)
			} else if err != nil {
				return err
			}
			s.Bus.Credentials, s.Bus.Patient = []keys.Credential{credential}, true
			if service == event.Auditor && s.ClickHouse == "" {
				return usagef("the auditor needs --clickhouse")
			}
			// The first gateway on a data folder lets the commands that use the folder find it.
			if service == event.Gateway {
				if s.Folder, err = system.Lock(a.data); err == nil {
					defer s.Folder.Unlock()
					s.Announce = true
				}
			}
			return a.stay(cmd.Context(), s.Config)
		},
	}
	s.flags(cmd)
	return cmd
}

func serviceNames() (names []string) {
	for _, service := range event.Services {
		names = append(names, string(service))
	}
	return names
}

// stay runs a system until a signal comes.
func (a *app) stay(ctx context.Context, cfg system.Config) error {
	sys, err := system.Start(ctx, cfg)
	if ctx.Err() != nil && err != nil {
		return nil // told to stop while it started
	} else if err != nil {
		return err
	}
	defer sys.Close()
	at := sys.Connection().HTTP
	ready := map[string]string{"http": at}
	if len(cfg.Services) > 1 {
		link, err := newConsoleLink(ctx, client.Client{URL: at, Token: sys.Connection().Token})
		if ready["console"] = link.URL; err != nil {
			a.log.Warn("no link signs in to the console; `rein console` prints one", "error", err)
			ready["console"] = at + "/console/"
		}
	}
	err = a.print(ready, func() {
		if len(cfg.Services) == 1 {
			show.Printf(a.out, "The %s service is ready at %s\n", cfg.Services[0], at)
		} else {
			show.Printf(a.out, "Rein is ready at %s\nIts addresses and the administrator's token are in %s\n"+
				"Open the console with this link, which works once, within 10 minutes (`rein console` prints another):\n  %s\n",
				at, cfg.Folder.Path("connection.json"), ready["console"])
		}
	})
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-sys.Failed():
		return err
	}
}
