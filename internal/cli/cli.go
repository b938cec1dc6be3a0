// Package cli is the command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/show"
	"github.com/rein-harness/rein/internal/wire"
)

// The exit codes, beside 0.
const (
	exitFailed  = 1
	exitUsage   = 2
	exitWaiting = 3
)

// exit ends the command with a code. What there was to say has been said.
type exit int

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// usage is a fault in the command or its files.
type usage struct{ error }

func (u usage) Unwrap() error { return u.error }

func usagef(format string, args ...any) error { return usage{fmt.Errorf(format, args...)} }

// app holds the flags that every command takes.
type app struct {
	data, server, token string
	json                bool
	out, err            io.Writer
	log                 *slog.Logger
}

// Main runs a command, and returns its exit code.
func Main(args []string) int {
	a := &app{out: os.Stdout, err: os.Stderr, log: slog.New(slog.NewTextHandler(os.Stderr, nil))}
	began := false
	root := &cobra.Command{
		Use: "rein", Short: "Rein decides, executes, verifies and records every action of an AI agent.",
		Long:          "Rein decides, executes, verifies and records every action of an AI agent.\n\nStart with `rein demo`. Each flag can also be set in the environment: --data as REIN_DATA, and so on.",
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := fromEnvironment(cmd.Flags())
			if err == nil {
				err = errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			}
			began = err == nil
			return err
		},
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.data, "data", wire.DefaultDir(), "the data `folder`")
	flags.BoolVar(&a.json, "json", false, "print the result as one JSON value")
	flags.StringVar(&a.server, "server", "", "the `URL` of a gateway, in place of the data folder's")
	flags.StringVar(&a.token, "token", "", "the token to use, in place of the administrator's")
	root.AddCommand(
		a.demo(), a.init(), a.lint(), a.apply(), a.run(), a.up(), a.console(), a.serve(), a.tokens(), a.keys(), a.audit(),
		a.tasks(), a.show(), a.replay(), a.cancel(), a.resume(), a.resolve(), a.approvals(), a.answer("approve"), a.answer("reject"),
		a.tripwires(), a.freeze(), a.reset(), a.feedback(), a.export(), a.mcp(), a.hook(),
	)
	root.SetArgs(args)

	// The first signal asks for a clean stop, and the second is not caught.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	cmd, err := root.ExecuteContextC(ctx)
	if code, ok := errors.AsType[exit](err); ok || err == nil {
		return int(code)
	}
	if faults, ok := errors.AsType[manifest.Errors](err); ok {
		show.Printf(a.err, "%s\n", show.Text(faults.Error()))
		return exitUsage
	}
	show.Printf(a.err, "rein: %s\n", show.Text(err.Error()))
	if !began {
		show.Printf(a.err, "See `%s --help`.\n", cmd.CommandPath())
	}
	if !began || errors.As(err, new(usage)) || api.Invalid.Has(err) || api.TooLarge.Has(err) {
		return exitUsage
	}
	return exitFailed
}

// exclusive is the annotation in which cobra lists the groups of flags that rule each other out.
const exclusive = "cobra_annotation_mutually_exclusive"

// fromEnvironment gives each flag the value of its REIN_ variable, unless it or one that rules it out was passed.
func fromEnvironment(flags *pflag.FlagSet) (err error) {
	settled := []string{"help"}
	flags.Visit(func(f *pflag.Flag) {
		settled = append(append(settled, f.Name), strings.Fields(strings.Join(f.Annotations[exclusive], " "))...)
	})
	flags.VisitAll(func(f *pflag.Flag) {
		name := "REIN_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !slices.Contains(settled, f.Name) {
			if bad := flags.Set(f.Name, value); bad != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, bad))
			}
		}
	})
	return err
}

// operands accepts what the command's usage line names after the command itself, and says what is missing.
func operands(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		_, names, _ := strings.Cut(cmd.Use, " ")
		if len(args) < least {
			return fmt.Errorf("%s needs %s", cmd.CommandPath(), names)
		} else if len(args) > most {
			return fmt.Errorf("%s takes only %s, and not also %q", cmd.CommandPath(), names, args[most])
		}
		return nil
	}
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		_ = cmd.Help()
		return exit(exitUsage)
	}}
	cmd.AddCommand(commands...)
	return cmd
}

// print writes a result: as JSON if that was asked for, and else by plain.
func (a *app) print(result any, plain func()) error {
	if !a.json {
		plain()
		return nil
	}
	encoded, err := json.Marshal(result, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err == nil {
		_, err = a.out.Write(append(show.JSON(encoded), '\n'))
	}
	return err
}
