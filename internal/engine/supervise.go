package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
)

// probeEvery is the pause between probes, and how long each may take. Probes are counted
// and not timed, so that a machine that wakes from sleep does not kill a healthy engine.
var probeEvery = 2 * time.Second

const (
	maxMissed = 8
	// A child that has yet to answer may be loading a large folder.
	maxMissedAtStart = 150

	minBackoff = 50 * time.Millisecond
	maxBackoff = 30 * time.Second
)

// supervise keeps one child running until ctx ends.
func (e *Engine) supervise(ctx context.Context) {
	defer close(e.stopped)
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		err := e.runOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		if e.answered.Swap(false) {
			backoff = minBackoff
		} else {
			e.mu.Lock()
			e.failures, e.failure = e.failures+1, err
			e.mu.Unlock()
		}
		e.log.Warn("the audit engine stopped, and will be restarted", "error", err, "in", backoff)
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff):
		}
	}
}

// runOnce runs a child to its end. It returns why the child ended.
func (e *Engine) runOnce(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	line, err := json.Marshal(e.settings)
	if err != nil {
		return err
	}
	ctx, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	var output tail
	child := exec.CommandContext(ctx, self, "audit-engine") //nolint:gosec // this same binary; the argument only labels it in ps
	child.Dir, child.Env, child.Stderr = e.dir, childEnviron(), &output
	// In a group of its own, the child gets no signal from the terminal.
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := child.StdinPipe()
	if err != nil {
		return err
	}
	if err := child.Start(); err != nil {
		return err
	}
	e.pid.Store(int64(child.Process.Pid))
	// A write fails only if the child is dead, which Wait reports.
	_, _ = lifeline.Write(append(line, '\n'))

	var watcher sync.WaitGroup
	watcher.Go(func() { e.watch(ctx, kill) })
	err = child.Wait()
	e.pid.Store(0)
	if err == nil {
		err = errors.New("it exited")
	}
	kill(err)
	watcher.Wait()
	err = context.Cause(ctx)
	if said := strings.TrimSpace(string(output)); said != "" {
		err = fmt.Errorf("%w: %s", err, said)
	}
	return err
}

// watch probes the child until ctx ends, and kills it if it stops answering.
func (e *Engine) watch(ctx context.Context, kill context.CancelCauseFunc) {
	for missed := 0; missed < maxMissed || missed < maxMissedAtStart && !e.answered.Load(); {
		select {
		case <-ctx.Done():
			return
		case <-time.After(probeEvery):
		}
		if missed++; e.ping(ctx) == nil {
			missed = 0
		}
	}
	kill(errors.New("it did not answer"))
}

func (e *Engine) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeEvery)
	defer cancel()
	err := e.probe.Ping(ctx)
	if err == nil {
		e.answered.Store(true)
	}
	return err
}

// childEnviron passes on only what the loader needs, so model keys and tokens stay behind.
func childEnviron() []string {
	env := []string{childEnv + "=1", "TZ=UTC", "GOMAXPROCS=1"}
	for _, name := range []string{"LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-2048):]
	return len(p), nil
}
