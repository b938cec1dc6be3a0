package workspace

import (
	"context"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/rein-harness/rein/internal/event"
)

const byteOrderMark = "\ufeff"

// written is the result of the tools that change a file.
type written struct {
	Path string `json:"path"`
	// Changed is false if the file was already as asked.
	Changed      bool `json:"changed"`
	Replacements int  `json:"replacements,omitzero"`
}

func (a *action) writeFile(ctx context.Context) (*Outcome, error) {
	if strings.HasSuffix(a.args.Path, "/") {
		return nil, failed("%s names a folder. Write a file in it, and the folder is made.", a.args.Path)
	}
	return a.change(ctx, true, func(s *step, _ *written) error {
		old, _, err := a.fetch(string(s.Path))
		if err != nil {
			return err
		}
		text, enc := a.args.Content, encoding.Nop
		// The model cannot write UTF-16, so a file that is stays so.
		if _, isText := decode(old); isText && encodingOf(old) != enc {
			text, enc = byteOrderMark+strings.TrimPrefix(text, byteOrderMark), encodingOf(old)
		}
		return s.fill(text, enc)
	})
}

func (a *action) editFile(ctx context.Context) (*Outcome, error) {
	return a.change(ctx, true, func(s *step, result *written) error {
		old, _, err := a.fetch(string(s.Path))
		text, isText := decode(old)
		switch {
		case err != nil:
			return err
		case s.Before.Kind == absent:
			return a.missing(string(s.Path))
		case !isText:
			return failed("%s is a binary file.", s.Path)
		}
		if text, result.Replacements, err = edit(text, a.args.OldText, a.args.NewText, a.args.ReplaceAll); err != nil {
			return failed("%s", a.conceal.Replace(err.Error()))
		}
		return s.fill(text, encodingOf(old))
	})
}

func (a *action) deleteFile(ctx context.Context) (*Outcome, error) {
	return a.change(ctx, false, func(s *step, _ *written) error {
		if s.Before.Kind == absent {
			return a.missing(string(s.Path))
		}
		return nil
	})
}

// fill makes a step write a text, with the mode and the owner that its file has.
func (s *step) fill(text string, enc encoding.Encoding) error {
	data, err := enc.NewEncoder().Bytes([]byte(text))
	s.After, s.content = version{Kind: regular, Mode: 0o666 &^ umask, Sum: sumOf(data)}, fromBytes(data)
	if s.Before.Kind == regular {
		s.After.Mode, s.After.Owner = s.Before.Mode, s.Before.Owner
	}
	return err
}

// change is what the tools that change a file have in common. decide says what the file becomes.
func (a *action) change(ctx context.Context, follow bool, decide func(*step, *written) error) (outcome *Outcome, err error) {
	name, err := a.admit(a.args.Path, a.scope.Write, follow)
	if err != nil {
		return nil, err
	}
	err = a.locked(ctx, func(c *checkpoint) error {
		before, err := c.look(name)
		switch s, seen := c.seen[name]; {
		case err != nil:
			return unreadable(name, err)
		case before.Kind == folder:
			return failed("%s is a folder.", name)
		case before.Kind == special:
			return failed("%s is not a regular file.", name)
		// A link cannot be read, only what it leads to.
		case seen && !s.known.same(before) && before.Kind != link:
			return failed("Someone else has changed %s since you last saw it. Read it again first.", name)
		}
		steps, result := []step{{Path: filename(name), Before: before, Counted: true}}, written{Path: name}
		if err := decide(&steps[0], &result); err != nil {
			return err
		}
		if result.Changed = !steps[0].After.same(before); !result.Changed {
			steps = nil
		}
		if err := c.count(steps); err != nil {
			return denied(event.CodeMaxFiles, err)
		}
		if outcome, err = a.succeed(result); err != nil {
			return err
		}
		outcome.Changes = c.report(steps, a.conceal)
		outcome, err = a.record(c, steps, outcome)
		return err
	})
	return outcome, err
}
