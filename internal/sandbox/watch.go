package sandbox

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/net/netutil"
)

// proxyConnections is how many of Rein's descriptors a command can take up. More connections wait.
const proxyConnections = 256

// killed is the cause with which a watch ends a command.
type killed string

func (k killed) Error() string { return "killed: " + string(k) }

// watch follows one command, and ends ctx when the command passes a limit.
type watch struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	output excerpt
	stdout whole
}

func (j *job) newWatch(ctx context.Context) *watch {
	w := &watch{}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	full := func() { w.cancel(killed(KilledOutput)) }
	w.output = excerpt{limit: j.limits.output, full: full}
	w.stdout = whole{limit: j.limits.stdout, full: full}
	return w
}

// connect gives cmd its input, and takes its output.
func (w *watch) connect(cmd *exec.Cmd, spec *Spec) {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(spec.Stdin), &w.output, &w.output
	if spec.SplitOutput {
		cmd.Stdout = &w.stdout
	}
}

// poll calls passed, which names the limit passed if any, until the watch ends.
// It rests longer after a slow call, so that it takes a small share of one core.
func (w *watch) poll(every time.Duration, passed func() string) {
	for rest := every; ; {
		select {
		case <-w.ctx.Done():
			return
		case <-time.After(rest):
		}
		began := time.Now()
		if why := passed(); why != "" {
			w.cancel(killed(why))
		}
		rest = max(every, min(10*time.Since(began), 20*every))
	}
}

// serve answers the command's requests to its proxy, until the watch ends.
func (w *watch) serve(listener net.Listener, proxy http.Handler) {
	server := &http.Server{
		Handler: proxy, ReadHeaderTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return w.ctx },
	}
	context.AfterFunc(w.ctx, func() { _ = server.Close() })
	_ = server.Serve(netutil.LimitListener(listener, proxyConnections))
}

// result ends the watch. The command has ended, and so has its output.
func (w *watch) result(state *os.ProcessState, began time.Time) *Result {
	status, _ := state.Sys().(syscall.WaitStatus)
	result := &Result{ExitCode: exitCode(status), Output: w.output.String(), Stdout: w.stdout.data, Began: began}
	var why killed
	switch cause := context.Cause(w.ctx); {
	case errors.As(cause, &why):
		result.kill(string(why))
	case cause == nil || !status.Signaled():
	case errors.Is(w.ctx.Err(), context.DeadlineExceeded):
		result.kill(KilledTime)
	default:
		result.kill(KilledStopped)
	}
	w.cancel(nil)
	return result
}

// kill records why a command was killed. It then has failed, even if it was quick enough to exit with 0.
func (r *Result) kill(why string) { r.Killed, r.ExitCode = why, 128+int(syscall.SIGKILL) }

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
