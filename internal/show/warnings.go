package show

import (
	"context"
	"io"
	"log/slog"
)

// Warnings is a slog.Handler for a person's terminal: one plain line for each warning or error.
type Warnings struct{ W io.Writer }

// Enabled implements slog.Handler.
func (Warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

// Handle implements slog.Handler.
func (w Warnings) Handle(_ context.Context, r slog.Record) error {
	line := r.Message
	for attr := range r.Attrs {
		line += ", " + attr.Key + ": " + attr.Value.String()
	}
	Printf(w.W, "rein: %s\n", Line(line))
	return nil
}

// WithAttrs implements slog.Handler. Which service speaks is of no use to a person, and is left out.
func (w Warnings) WithAttrs([]slog.Attr) slog.Handler { return w }

// WithGroup implements slog.Handler.
func (w Warnings) WithGroup(string) slog.Handler { return w }
