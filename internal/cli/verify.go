package cli

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/client"
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/keys"
	"github.com/rein-harness/rein/internal/pack"
	"github.com/rein-harness/rein/internal/show"
	"github.com/rein-harness/rein/internal/trail"
)

func (a *app) verify() *cobra.Command {
	var dsn, dir, root string
	var offline bool
	cmd := &cobra.Command{Use: "verify", Short: "Prove that the trail is whole, or name what is not", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		verifier, err := a.trusted(dir, root)
		switch {
		case err != nil:
			return err
		case offline && dsn == "":
			return usagef("--offline needs --clickhouse DSN")
		case offline:
			return a.prove(ctx, dsn, verifier, nil)
		}
		return a.withTrail(ctx, dsn, func(s *session, dsn string) error {
			return a.prove(ctx, dsn, verifier, func(ctx context.Context) (*pack.Anchor, error) {
				return client.Call[*pack.Anchor](ctx, s.Client, http.MethodGet, "/v1/audit/heads", nil)
			})
		})
	}}
	clickhouseFlag(cmd, &dsn)
	keysFlag(cmd, &dir)
	cmd.Flags().StringVar(&root, "root", "", "the installation's public `key`, as in the root member of any service's key file")
	cmd.Flags().BoolVar(&offline, "offline", false, "check a copy at rest, without NATS; a removed tail then does not show")
	cmd.MarkFlagsMutuallyExclusive("keys", "root")
	return cmd
}

// trusted returns the verifier for a root key that the user holds. Neither ClickHouse nor the gateway has a say in it.
func (a *app) trusted(dir, root string) (*keys.Verifier, error) {
	if root != "" {
		public, err := base64.StdEncoding.DecodeString(root)
		if err != nil || len(public) != ed25519.PublicKeySize {
			return nil, usagef("--root must be the value of \"root\" in a service's key file")
		}
		return keys.NewVerifier(public), nil
	}
	for _, service := range event.Services {
		if credential, err := a.keysFolder(dir).Load(service); err == nil {
			return keys.NewVerifier(credential.Root), nil
		}
	}
	return nil, usagef("%s holds no service's key file: name their folder with --keys, or the root key with --root", a.keysFolder(dir))
}

func (a *app) prove(ctx context.Context, dsn string, v *keys.Verifier, anchor func(context.Context) (*pack.Anchor, error)) error {
	store, err := trail.Open(dsn)
	if err != nil {
		return usage{err}
	}
	defer func() { _ = store.Close() }()
	proof, err := store.Verify(ctx, v, anchor)
	if err != nil {
		return err
	}
	if err := a.print(proof, func() { a.showProof(proof) }); err != nil || proof.OK {
		return err
	}
	return exit(exitFailed)
}

func (a *app) showProof(p *trail.Proof) {
	for _, f := range p.Faults {
		show.Printf(a.out, "%s\n", show.Line(f.String()))
	}
	verdict := "The trail is whole."
	if !p.OK {
		verdict = fmt.Sprintf("The trail is NOT whole. Faults: %d (%d listed).", p.FaultCount, len(p.Faults))
	}
	show.Printf(a.out, "%s Events checked: %d. Packs: %d. Large results: %d.\n", verdict, p.Events, p.Packs, p.Payloads)
	if p.Erased+p.CutByLevel+p.ExpiredPacks > 0 {
		show.Printf(a.out, "Signed for by the auditor: %d events erased, %d cut by audit_level, %d packs dropped by retention.\n", p.Erased, p.CutByLevel, p.ExpiredPacks)
	}
	if len(p.Behind) > 0 {
		show.Printf(a.out, "The latest events of partitions %v are not stored yet, and were not checked.\n", p.Behind)
	}
	if len(p.Unanchored) > 0 {
		show.Printf(a.out, "Not compared with NATS, so a removed tail would not show: %s.\n", show.Line(strings.Join(p.Unanchored, ", ")))
	}
}

func (a *app) erase() *cobra.Command {
	var ask api.Erasure
	cmd := &cobra.Command{Use: "erase", Short: "Erase one user's payloads from ClickHouse, for good", RunE: func(cmd *cobra.Command, _ []string) error {
		return a.with(cmd.Context(), withAuditor, func(s *session) error {
			done, err := client.Call[api.Erased](cmd.Context(), s.Client, http.MethodPost, "/v1/audit/erasures", ask)
			if err != nil {
				return err
			}
			return a.print(done, func() {
				show.Printf(a.out, "Events erased from ClickHouse: %d. Large results: %d. The signed record is %s.\n", done.Events, done.Payloads, done.ID)
				show.Printf(a.out, "NATS keeps its own copies of recent tasks until they age out: see docs/audit.md.\n")
			})
		})
	}}
	cmd.Flags().StringVar(&ask.Tenant, "tenant", "", "the user's tenant")
	cmd.Flags().StringVar(&ask.User, "user", "", "the user whose tasks are erased")
	// This runs before the environment is read, where a REIN_USER that was set for another command must not erase anybody.
	cmd.Args = cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
		if ask.Tenant == "" || ask.User == "" {
			return errors.New("rein audit erase needs --tenant and --user, on the command line itself")
		}
		return nil
	})
	return cmd
}
