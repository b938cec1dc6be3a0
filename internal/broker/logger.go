package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"syscall"
)

// logger passes on what an operator must know. It is also the only place where the server tells of a failed write.
type logger struct {
	log    *slog.Logger
	noRoom func()
	fatal  atomic.Pointer[string]
}

func (l *logger) Fatalf(format string, v ...any) {
	text := fmt.Sprintf(format, v...)
	l.fatal.Store(&text)
	l.log.Error("NATS: " + text)
}

func (l *logger) Errorf(format string, v ...any) { l.log.Error(l.note(format, v)) }
func (l *logger) Warnf(format string, v ...any)  { l.log.Warn(l.note(format, v)) }
func (*logger) Noticef(string, ...any)           {}
func (*logger) Debugf(string, ...any)            {}
func (*logger) Tracef(string, ...any)            {}

// note looks at the errors among the values, and not at the text, which can quote a client.
func (l *logger) note(format string, v []any) string {
	for _, value := range v {
		if err, ok := value.(error); ok && (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) {
			l.noRoom()
		}
	}
	return "NATS: " + fmt.Sprintf(format, v...)
}
