package engine

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"

	"github.com/ebitengine/purego"
	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
)

// childEnv marks the process that is to become the engine.
const childEnv = "REIN_ENGINE_CHILD"

// serveForever opens the HTTP port, and then keeps the engine from returning.
// The native port stays shut, because one failed login there aborts the engine.
const serveForever = "SYSTEM START LISTEN HTTP; SELECT sleepEachRow(3) FROM system.numbers SETTINGS max_block_size=1 FORMAT Null"

// RunChild turns the process into the engine if Start launched it, and then never returns.
// Otherwise it returns at once. Call it first in main and in TestMain.
func RunChild() {
	if os.Getenv(childEnv) == "" {
		return
	}
	fmt.Fprintln(os.Stderr, serve())
	os.Exit(1)
}

func serve() error {
	// A service manager signals every process at once, and the parent has yet to flush.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM)
	syscall.Umask(0o077)

	parent := bufio.NewReader(os.Stdin)
	line, err := parent.ReadBytes('\n')
	if err != nil {
		return fmt.Errorf("read the settings: %w", err)
	}
	var s settings
	if err := json.Unmarshal(line, &s); err != nil {
		return fmt.Errorf("read the settings: %w", err)
	}
	go func() {
		// The pipe closes however the parent ends. Acknowledged inserts are already on disk.
		_, _ = io.Copy(io.Discard, parent)
		os.Exit(0)
	}()

	// The child of a killed parent can hold the folder a moment longer.
	lock := flock.New("lock")
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("lock the folder: %w", err)
	}
	defer runtime.KeepAlive(lock)
	if err := s.write(); err != nil {
		return err
	}
	// With a relative path, ClickHouse fails to flush a part's directory.
	data, err := filepath.Abs("db")
	if err != nil {
		return err
	}
	return runLibrary(s.Library, "clickhouse", "--config-file="+configFile, "--path="+data,
		"--listen_host=127.0.0.1", "--http_port="+strconv.Itoa(s.Port), "--query="+serveForever)
}

// runLibrary runs ClickHouse's command line in this process, and returns why it ended.
func runLibrary(path string, args ...string) error {
	library, err := purego.Dlopen(path, purego.RTLD_LAZY|purego.RTLD_LOCAL)
	if err != nil {
		return fmt.Errorf("load the engine: %w", err)
	}
	var (
		handleSignals func(enabled int32)
		commandLine   func(argc int32, argv **byte) uintptr
		resultError   func(result uintptr) string
	)
	for name, fn := range map[string]any{
		"chdb_set_signal_handlers_enabled": &handleSignals,
		"chdb_query_cmdline":               &commandLine,
		"chdb_result_error":                &resultError,
	} {
		symbol, err := purego.Dlsym(library, name)
		if err != nil {
			return fmt.Errorf("%s is not chDB %s: %w", path, version, err)
		}
		purego.RegisterFunc(fn, symbol)
	}
	argv, err := syscall.SlicePtrFromStrings(args)
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(argv)
	if err := confine("."); err != nil {
		return err
	}
	// ClickHouse's handlers would replace those of the Go runtime.
	handleSignals(0)
	return errors.New(resultError(commandLine(int32(len(args)), &argv[0]))) //nolint:gosec // a handful of arguments
}
