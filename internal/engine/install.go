package engine

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
	"github.com/klauspost/compress/gzip"
)

const (
	version     = "26.7.3-stable.1"
	libraryName = "libchdb.so"
	libraryEnv  = "REIN_ENGINE"
)

// ErrNotInstalled says that the engine's library is absent, and how to get it.
var ErrNotInstalled = errors.New("the audit engine is not installed: run `rein audit install`")

// release is an npm package that holds the library. Integrity is npm's dist.integrity.
type release struct{ name, integrity string }

// A release with no integrity is never downloaded: Install says how to get it by hand.
var releases = map[string]release{
	"linux/amd64":  {"@chdb/lib-linux-x64-gnu", "sha512-XP97mMqnc5tZpKQywR8N7cLTsHNiTmHr30pC5mzo3jWmukjKn2IBa60c2B/gWUNcuFjOMjWoorQICCqBVj5wpw=="},
	"linux/arm64":  {name: "@chdb/lib-linux-arm64-gnu"},
	"darwin/amd64": {name: "@chdb/lib-darwin-x64"},
	"darwin/arm64": {name: "@chdb/lib-darwin-arm64"},
}

// Find returns where the library belongs, and whether it is there. REIN_ENGINE overrides the path.
func Find() (path string, ok bool) {
	path, err := libraryPath()
	return path, err == nil && isFile(path)
}

// Install downloads the library with npm, unless it is there, and returns its path.
// Several processes may call it at once.
func Install(ctx context.Context, progress io.Writer) (path string, err error) {
	if path, err = libraryPath(); err != nil || isFile(path) {
		return path, err
	}
	platform := runtime.GOOS + "/" + runtime.GOARCH
	r, ok := releases[platform]
	if !ok {
		return "", fmt.Errorf("there is no embedded ClickHouse for %s: use --clickhouse DSN", platform)
	}
	if r.integrity == "" {
		return "", fmt.Errorf("no checksum of the audit engine is pinned for %s: run `npm install %s@%s` and set %s to the %s in it, or use --clickhouse DSN",
			platform, r.name, version, libraryEnv, libraryName)
	}
	if err := r.install(ctx, r.name+"@"+version, path, progress); err != nil {
		return "", fmt.Errorf("install the audit engine: %w", err)
	}
	return path, nil
}

func libraryPath() (string, error) {
	if path := os.Getenv(libraryEnv); path != "" {
		return filepath.Abs(path)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w: set %s", err, libraryEnv)
	}
	return filepath.Join(cache, "rein", "chdb-"+version+"-"+runtime.GOARCH, libraryName), nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func (r release) install(ctx context.Context, spec, path string, progress io.Writer) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if isFile(path) {
		return nil
	}

	// The name is fixed, so that what a killed install left behind is cleared by the next.
	work := path + ".download"
	if err := errors.Join(os.RemoveAll(work), os.Mkdir(work, 0o700)); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	_, _ = fmt.Fprintf(progress, "Downloading the audit engine, %s (about 180 MB)\n", spec)
	archive, err := download(ctx, spec, work)
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()
	if err := r.check(archive); err != nil {
		return err
	}
	unpacked := filepath.Join(work, libraryName)
	if err := unpack(archive, unpacked); err != nil {
		return err
	}
	return os.Rename(unpacked, path)
}

// download leaves the registry, proxy and login to the user's npm settings.
func download(ctx context.Context, spec, dir string) (*os.File, error) {
	npm := exec.CommandContext(ctx, "npm", "pack", "--ignore-scripts", "--loglevel=error", "--pack-destination", dir, spec) //nolint:gosec // spec is ours
	npm.Dir, npm.WaitDelay = dir, time.Second
	if out, err := npm.CombinedOutput(); errors.Is(err, exec.ErrNotFound) {
		return nil, fmt.Errorf("npm is needed to download it: install Node.js, set %s to a %s, or use --clickhouse DSN", libraryEnv, libraryName)
	} else if err != nil {
		return nil, fmt.Errorf("npm pack %s: %w\n%s", spec, err, bytes.TrimSpace(out))
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	if len(files) != 1 {
		return nil, fmt.Errorf("npm pack %s left %d files, not one", spec, len(files))
	}
	return os.OpenInRoot(dir, files[0].Name())
}

// check compares the archive with the pinned checksum, and rewinds it.
func (r release) check(archive io.ReadSeeker) error {
	sum := sha512.New()
	if _, err := io.Copy(sum, archive); err != nil {
		return err
	}
	if got := "sha512-" + base64.StdEncoding.EncodeToString(sum.Sum(nil)); got != r.integrity {
		return fmt.Errorf("%s has checksum %s, not the pinned %s", r.name, got, r.integrity)
	}
	_, err := archive.Seek(0, io.SeekStart)
	return err
}

func unpack(archive io.Reader, path string) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if err != nil {
			return fmt.Errorf("find %s in the package: %w", libraryName, err)
		}
		if header.Name != "package/"+libraryName {
			continue
		}
		out, err := os.OpenFile(filepath.Clean(path), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		_, err = io.CopyN(out, files, header.Size)
		return errors.Join(err, out.Sync(), out.Close())
	}
}
