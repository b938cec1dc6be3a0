package gateway

import (
	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/screen"
)

type screened struct{ *screen.Screen }

func newScreen(auditor bool) screened { return screened{screen.New(auditor)} }

func (s screened) pass(events []*event.Event) []*event.Event { return s.Pass(events) }
func (s screened) rest() []*event.Event                      { return s.Rest() }
