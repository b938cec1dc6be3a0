package workspace

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/event"
)

// rights are what a command may do to files that git does not ignore.
type rights struct{ write, delete bool }

// sorted is what becomes of a command's writes.
type sorted struct {
	kept []step
	// status is empty unless something that the command meant to do was discarded.
	status               event.Outcome
	code, reason, notice string
}

func (s *sorted) refuse(code string, why error) {
	if s.status != event.Denied {
		s.status, s.code = event.Denied, code
	}
	s.reason = sentences(s.reason, strings.ToUpper(why.Error()[:1])+why.Error()[1:]+".")
}

func (s *sorted) dropped(names []string) {
	if len(names) > 0 {
		s.notice = "This tool only reads, so its changes to " + some(names) + " were not kept."
	}
}

// piles are a command's writes, by what is to be done with them.
type piles struct {
	ignored, counted, holders []write
	// discarded is all that the command wrote and loses. The lists below name it, by the reason.
	discarded               []write
	outside, raced, dropped []string
	why                     error
}

// sort decides which of a command's writes are kept.
func (c *checkpoint) sort(ctx context.Context, r *ran, may rights) (*sorted, error) {
	p, err := c.pile(ctx, c.compare(c.disk, r), may)
	if err != nil {
		return nil, err
	}
	s := &sorted{}
	if s.dropped(p.dropped); len(p.raced) > 0 {
		s.status, s.reason = event.Failed, "Not kept, since someone else changed it while the command ran: "+some(p.raced)+"."
	}
	if len(p.outside) > 0 {
		s.refuse(event.CodeOutOfScope, errors.New("discarded the command's changes to "+some(p.outside)+": "+head(p.why.Error(), 4000)))
	}
	if lost := c.unmoved(p.counted); len(lost) > 0 && !may.delete {
		s.refuse(event.CodeOutOfScope, errors.New("deleting "+some(lost)+" needs a person's consent: use delete_file, or rm in run_command, which ask for it"))
	}
	// Half of a move must not be kept, so after any loss nothing is deleted.
	var undeleted []string
	if s.status != "" {
		p.counted = slices.DeleteFunc(p.counted, func(w write) bool {
			if w.deletes() {
				undeleted = append(undeleted, w.name())
			}
			return w.deletes()
		})
	}
	if err := c.count(stepsOf(p.counted)); err != nil {
		s.refuse(event.CodeMaxFiles, errors.New("none of the command's changes were kept, but for what git ignores: "+err.Error()))
		p.discarded, p.counted = append(p.discarded, p.counted...), nil
	} else if len(undeleted) > 0 {
		s.reason = sentences(s.reason, "Not deleted: "+some(undeleted)+".")
	}
	s.kept = p.kept()
	return s, nil
}

func (w write) deletes() bool { return w.Before.holdsData() && !w.After.holdsData() }

func (c *checkpoint) pile(ctx context.Context, writes []write, may rights) (*piles, error) {
	asked := map[string]bool{}
	for _, w := range writes {
		if name := w.name(); !w.holder && !c.entries[name].counted && !w.hidden && !c.scope.Protected(name) {
			asked[name] = w.onlyFolder()
		}
	}
	ignored, err := c.ignored(ctx, asked)
	p := &piles{}
	for _, w := range writes {
		name := w.name()
		switch {
		case w.holder:
			p.holders = append(p.holders, w)
			continue
		case ignored[name] && !w.raced:
			p.ignored = append(p.ignored, w)
			continue
		case ignored[name]:
		// A cache is only deleted where a person has agreed to deleting.
		case inCache(name) && !c.entries[name].counted && (w.After.Kind != absent || !may.delete):
		case !may.write:
			p.dropped = append(p.dropped, name)
		default:
			if why := c.forbids(w); why != nil {
				if p.outside = append(p.outside, name); p.why == nil {
					p.why = why
				}
			} else if w.raced {
				p.raced = append(p.raced, name)
			} else {
				w.Counted = !w.onlyFolder()
				p.counted = append(p.counted, w)
				continue
			}
		}
		p.discarded = append(p.discarded, w)
	}
	return p, err
}

func (c *checkpoint) forbids(w write) error {
	if w.hidden && c.scope.Write(w.name()) == nil {
		return errors.New(w.name() + " is hidden from commands")
	} else if w.onlyFolder() {
		return c.scope.WriteFolder(w.name())
	} else if err := c.scope.Write(w.name()); err != nil || w.After.Kind != link {
		return err
	}
	return c.escapes(w)
}

// unmoved lists the deletions that would lose content which the user had.
func (c *checkpoint) unmoved(counted []write) (names []string) {
	arrived, carried := map[string]int{}, map[string]bool{}
	for _, w := range counted {
		if w.After.holdsData() {
			arrived[w.After.Sum]++
		}
	}
	// A file that the task has moved is still the user's.
	for _, e := range c.entries {
		if e.counted && e.original.holdsData() && !e.written.holdsData() {
			carried[e.original.Sum] = true
		}
	}
	for _, w := range counted {
		if w.deletes() && (c.original(w.name(), w.Before).holdsData() || carried[w.Before.Sum]) {
			if arrived[w.Before.Sum]--; arrived[w.Before.Sum] < 0 {
				names = append(names, w.name())
			}
		}
	}
	return names
}

func (p *piles) kept() []step {
	lost := map[string]bool{}
	for _, w := range p.discarded {
		lost[w.After.Sum] = w.After.holdsData()
	}
	kept := slices.Concat(p.counted, slices.DeleteFunc(p.ignored, func(w write) bool { return w.deletes() && lost[w.Before.Sum] }))
	holding := map[string]bool{}
	for _, w := range kept {
		addFolders(holding, w.name())
	}
	return stepsOf(append(kept, slices.DeleteFunc(p.holders, func(w write) bool { return !holding[w.name()] })...))
}

func stepsOf(writes []write) []step {
	steps := make([]step, len(writes))
	for i, w := range writes {
		steps[i] = w.step
	}
	return steps
}
