package engine

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/gofrs/flock"
)

const parentEnv = "REIN_TEST_PARENT_OF"

func TestMain(m *testing.M) {
	RunChild()
	if dir := os.Getenv(parentEnv); dir != "" {
		runParent(dir)
		return
	}
	m.Run()
}

// runParent stands for rein: it starts an engine, prints its DSN, and reports each interrupt.
func runParent(dir string) {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	e, err := Start(context.Background(), dir, slog.Default())
	if err == nil {
		err = e.Ready(context.Background())
	}
	if err != nil {
		panic(err)
	}
	fmt.Println(e.WriterDSN())
	for range interrupts {
		fmt.Println("interrupted")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); <-time.After(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened that " + what)
		}
	}
}

func launch(t *testing.T, dir string) *Engine {
	t.Helper()
	e, err := Start(t.Context(), dir, slog.New(slog.NewTextHandler(t.Output(), nil)))
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e
}

func start(t *testing.T, dir string) *Engine {
	t.Helper()
	e := launch(t, dir)
	must(t, e.Ready(t.Context()))
	return e
}

func login(t *testing.T, dsn string) clickhouse.Conn {
	t.Helper()
	options, err := clickhouse.ParseDSN(dsn)
	must(t, err)
	conn, err := clickhouse.Open(options)
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close()) })
	return conn
}

func fill(t *testing.T, dsn string) {
	t.Helper()
	conn := login(t, dsn)
	for _, sql := range []string{
		"CREATE DATABASE rein",
		"CREATE TABLE rein.t (n UInt64) ENGINE = ReplacingMergeTree ORDER BY n",
		"CREATE VIEW rein.v AS SELECT n FROM rein.t",
		"INSERT INTO rein.t SELECT number FROM system.numbers LIMIT 3",
	} {
		must(t, conn.Exec(t.Context(), sql))
	}
}

func expectFilled(t *testing.T, dsn string) {
	t.Helper()
	var n uint64
	must(t, login(t, dsn).QueryRow(t.Context(), "SELECT count() FROM rein.v").Scan(&n))
	if n != 3 {
		t.Errorf("got %d rows, want 3", n)
	}
}

func TestChildIsReplacedWithItsData(t *testing.T) {
	for name, sig := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			usual := probeEvery
			probeEvery = 200 * time.Millisecond
			t.Cleanup(func() { probeEvery = usual })
			e := start(t, t.TempDir())
			fill(t, e.WriterDSN())
			old := e.PID()
			must(t, syscall.Kill(old, sig))
			eventually(t, "the child was replaced", func() bool { return e.PID() != old })
			must(t, e.Ready(t.Context()))
			expectFilled(t, e.ReaderDSN())
		})
	}
}

func TestChildOutlivesInterruptButNotItsParent(t *testing.T) {
	dir := t.TempDir()
	parent := exec.CommandContext(t.Context(), os.Args[0])
	parent.Env, parent.Stderr = append(os.Environ(), parentEnv+"="+dir), os.Stderr
	parent.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out, err := parent.StdoutPipe()
	must(t, err)
	must(t, parent.Start())
	lines := bufio.NewScanner(out)
	if !lines.Scan() {
		t.Fatal("the parent did not start")
	}
	dsn := lines.Text()

	// A terminal signals the whole group.
	must(t, syscall.Kill(-parent.Process.Pid, syscall.SIGINT))
	lines.Scan()
	fill(t, dsn)

	// The successor starts while the folder is still held, and gets it only if the old child ends.
	next := launch(t, dir)
	must(t, parent.Process.Kill())
	_ = parent.Wait()
	must(t, next.Ready(t.Context()))
	expectFilled(t, next.ReaderDSN())
	if login(t, dsn).Ping(t.Context()) == nil {
		t.Error("the old child still answers")
	}
}

func TestOnlyCloseStopsTheEngine(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	e, err := Start(ctx, dir, slog.Default())
	must(t, err)
	cancel()
	must(t, e.Ready(t.Context()))
	must(t, e.Close())
	if err := e.Ready(t.Context()); !errors.Is(err, errClosed) {
		t.Errorf("Ready after Close gave %v", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if free, err := lock.TryLock(); !free {
		t.Errorf("the folder is still held: %v", err)
	}
	must(t, lock.Close())
}

func TestLoginsAreLimited(t *testing.T) {
	dir := t.TempDir()
	e := start(t, dir)
	fill(t, e.WriterDSN())
	expectFilled(t, e.ReaderDSN())
	outside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the engine made a request") }))
	defer outside.Close()
	private, written := filepath.Join(t.TempDir(), "private"), filepath.Join(t.TempDir(), "written")
	must(t, os.WriteFile(private, []byte("secret\n"), 0o600))

	escapes := []string{
		"SELECT * FROM file('" + private + "', LineAsString)",
		"SELECT 1 SETTINGS output_format_schema = '" + written + "' FORMAT Protobuf",
		"SELECT * FROM '" + private + "'",
		"SELECT * FROM url('" + outside.URL + "', LineAsString)",
		"SELECT * FROM remote('" + outside.Listener.Addr().String() + "', system.one)",
		"INSERT INTO FUNCTION file('" + written + "', CSV) SELECT 1",
		"SELECT 1 INTO OUTFILE '" + written + "'",
		"CREATE TEMPORARY TABLE x (s String) ENGINE = File(CSV, '" + private + "')",
		"INSERT INTO rein.t VALUES (9)", "DROP TABLE rein.t", "ALTER TABLE rein.t DELETE WHERE 1",
		"CREATE DATABASE other", "CREATE USER other", "SELECT * FROM system.users", "SELECT query FROM system.processes",
	}
	if canConfine() {
		escapes = append(escapes, "SELECT file('"+private+"')", fmt.Sprintf("SELECT file('/proc/%d/environ')", os.Getpid()))
	} else {
		t.Log("without Landlock, the function file() is not refused")
	}
	reader := login(t, e.ReaderDSN())
	for _, sql := range escapes {
		if _, ok := errors.AsType[*clickhouse.Exception](reader.Exec(t.Context(), sql)); !ok {
			t.Errorf("the reader was not refused: %s", sql)
		}
	}
	if login(t, "http://default@"+address(e.settings.Port)).Ping(t.Context()) == nil {
		t.Error("the start-up user can log in")
	}
	if isFile(written) {
		t.Error("the engine wrote a file")
	}
	if login(t, "http://writer:wrong@"+address(e.settings.Port)).Ping(t.Context()) == nil {
		t.Error("a wrong password was accepted")
	}
	expectFilled(t, e.ReaderDSN())
}

func TestSecretsStayWithTheParent(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "model-key")
	dir := filepath.Join(t.TempDir(), "engine")
	e := start(t, dir)
	fill(t, e.WriterDSN())
	files := []string{filepath.Join(dir, "users.xml")}
	if runtime.GOOS == "linux" {
		files = append(files, fmt.Sprintf("/proc/%d/environ", e.PID()), fmt.Sprintf("/proc/%d/cmdline", e.PID()))
	}
	writer, err := url.Parse(e.WriterDSN())
	must(t, err)
	password, _ := writer.User.Password()
	for _, file := range files {
		content, err := os.ReadFile(filepath.Clean(file))
		must(t, err)
		if strings.Contains(string(content), password) || strings.Contains(string(content), "model-key") {
			t.Errorf("%s holds a secret", file)
		}
	}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Mode()&fs.ModeSymlink == 0 && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestMissingOrBrokenLibraryIsExplained(t *testing.T) {
	library := filepath.Join(t.TempDir(), libraryName)
	t.Setenv(libraryEnv, library)
	if _, err := Start(t.Context(), t.TempDir(), slog.Default()); !errors.Is(err, ErrNotInstalled) {
		t.Errorf("got %v, want ErrNotInstalled", err)
	}
	must(t, os.WriteFile(library, []byte("not a library"), 0o600))
	if path, err := Install(t.Context(), io.Discard); path != library || err != nil {
		t.Errorf("Install gave %q and %v for a file that is there", path, err)
	}
	if err := launch(t, t.TempDir()).Ready(t.Context()); err == nil || !strings.Contains(err.Error(), "load the engine") {
		t.Errorf("got %v, want the loader's error", err)
	}
}
