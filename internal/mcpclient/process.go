package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rein-harness/rein/internal/manifest"
)

// inherited is all of Rein's environment that a server gets unasked.
var inherited = []string{"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"}

// keeper leads a server's process group, and ends it when its pipe from Rein closes, as it does even
// after kill -9. A signal to the command alone would miss a server that npx or a shell has started.
const keeper = `trap '' TERM; read -r _; kill -TERM 0; sleep 1; kill -KILL 0`

const (
	// grace is how long a server has to exit after the end of its input, and again after SIGTERM.
	grace        = time.Second
	writeTimeout = 30 * time.Second
)

var errTooLarge = fmt.Errorf("it sent a message over the limit of %d MiB", MaxMessageBytes>>20)

// process is a server on standard input and output, and the connection to it.
type process struct {
	cmd, keeper   *exec.Cmd
	stdin, stdout *os.File
	lines         *bufio.Scanner
	stderr        tail
	writing       chan struct{}
	exited        chan struct{}
	// hungUp is set when the server's output has ended.
	hungUp atomic.Bool
	stop   sync.Once
}

// command returns a server's command, with its variables resolved.
func command(server *manifest.Server) (*exec.Cmd, error) {
	var unset error
	resolve := func(t manifest.Template) string {
		text, err := t.Resolve()
		if err != nil {
			unset = err
		}
		return text
	}
	var words []string
	for _, word := range server.Command {
		words = append(words, resolve(word))
	}
	cmd := exec.Command(words[0], words[1:]...) //nolint:gosec // the manifest's own command
	if cmd.Dir = resolve(server.Cwd); !filepath.IsAbs(cmd.Dir) {
		cmd.Dir = filepath.Join(server.Folder, cmd.Dir)
	}
	cmd.Env = []string{"PWD=" + cmd.Dir}
	for _, name := range inherited {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for name, value := range server.Env {
		cmd.Env = append(cmd.Env, name+"="+resolve(value))
	}
	if info, err := os.Stat(cmd.Dir); unset == nil && (err != nil || !info.IsDir()) {
		return nil, fmt.Errorf("its folder %s is not on this machine; name another with cwd", cmd.Dir)
	}
	return cmd, unset
}

func start(server *manifest.Server) (*process, error) {
	cmd, err := command(server)
	if err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, keeper: exec.Command("/bin/sh", "-c", keeper), writing: make(chan struct{}, 1), exited: make(chan struct{})}
	p.keeper.Env, p.keeper.SysProcAttr = []string{"PATH=/usr/bin:/bin"}, &syscall.SysProcAttr{Setpgid: true}
	if _, err = p.keeper.StdinPipe(); err == nil { // the command holds on to our end
		err = p.keeper.Start()
	}
	if err != nil {
		return nil, err
	}
	// The pipes are our own, since Wait would close the command's with an answer still in them.
	in, stdin, inErr := os.Pipe()
	stdout, out, outErr := os.Pipe()
	p.stdin, p.stdout, p.lines = stdin, stdout, bufio.NewScanner(stdout)
	p.lines.Buffer(make([]byte, 64<<10), MaxMessageBytes)
	p.lines.Split(newLineSplitter())
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = in, out, &p.stderr, grace/10
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: p.keeper.Process.Pid}
	if err = errors.Join(inErr, outErr); err == nil {
		err = cmd.Start()
	}
	_, _ = in.Close(), out.Close()
	if err != nil {
		close(p.exited)
		return nil, errors.Join(err, p.Close())
	}
	go func() {
		_ = cmd.Wait() // ended tells
		close(p.exited)
		_ = stdout.SetReadDeadline(time.Now().Add(grace)) // a child that it left behind may keep the pipe open
	}()
	return p, nil
}

// newLineSplitter is bufio.ScanLines without its search from the start of a long line after every read.
func newLineSplitter() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}

func (p *process) Connect(context.Context) (mcp.Connection, error) { return p, nil }
func (*process) SessionID() string                                 { return "" }

// Read returns the next message. Many servers also print a greeting or a log there, which the SDK's own reader would not survive.
func (p *process) Read(context.Context) (jsonrpc.Message, error) {
	for p.lines.Scan() {
		line := bytes.TrimPrefix(p.lines.Bytes(), []byte("\ufeff"))
		if message, err := jsonrpc.DecodeMessage(bytes.Clone(line)); err == nil {
			return message, nil
		}
		_, _ = p.stderr.Write(append(line[:len(line):len(line)], '\n'))
	}
	if errors.Is(p.lines.Err(), bufio.ErrTooLong) {
		return nil, errTooLarge
	}
	p.hungUp.Store(!errors.Is(p.lines.Err(), os.ErrClosed))
	return nil, io.EOF
}

func (p *process) Write(ctx context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	select {
	case p.writing <- struct{}{}:
		defer func() { <-p.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	_ = p.stdin.SetWriteDeadline(time.Now().Add(writeTimeout))
	n, err := p.stdin.Write(append(line, '\n'))
	if f := flightOf(ctx); f != nil && n > 0 {
		f.sent.Store(true)
	}
	if err != nil {
		_ = p.stdin.Close() // nothing can follow half a message
		p.hungUp.Store(errors.Is(err, syscall.EPIPE))
	}
	return err
}

func (p *process) exitsWithin(d time.Duration) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(d):
		return false
	}
}

// ended says how the server ended, if it has hung up.
func (p *process) ended() string {
	if !p.hungUp.Load() || !p.exitsWithin(grace) {
		return ""
	}
	return "it ended with " + p.cmd.ProcessState.String()
}

// Close ends the server and all that it has started.
func (p *process) Close() error {
	p.stop.Do(func() {
		group := -p.keeper.Process.Pid // it cannot be another's until the keeper has been waited for
		if _ = p.stdin.Close(); !p.exitsWithin(grace) {
			_ = syscall.Kill(group, syscall.SIGTERM)
			p.exitsWithin(grace)
		}
		_ = syscall.Kill(group, syscall.SIGKILL)
		_, _ = p.keeper.Wait(), p.stdout.Close()
	})
	return nil
}

// tail keeps the end of a stream.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(b []byte) (int, error) {
	const kept = 16 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text = append(t.text, b...); len(t.text) > 2*kept {
		t.text = bytes.Clone(t.text[len(t.text)-kept:])
	}
	return len(b), nil
}

// end returns far less than is kept, so that no secret shows for having been cut in two.
func (t *tail) end(conceal *strings.Replacer) string {
	const shown = 1500
	t.mu.Lock()
	defer t.mu.Unlock()
	text := conceal.Replace(string(t.text))
	return strings.TrimSpace(strings.ToValidUTF8(text[max(0, len(text)-shown):], ""))
}
