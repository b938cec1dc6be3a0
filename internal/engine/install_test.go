package engine

import (
	"bytes"
	"crypto/sha512"
	"encoding/base64"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

// localRelease makes a small package in a folder, which the real npm packs to the same bytes each time.
func localRelease(t *testing.T) (r release, spec string) {
	spec = t.TempDir()
	t.Setenv("npm_config_cache", t.TempDir())
	t.Setenv("npm_config_offline", "true")
	t.Setenv("npm_config_update_notifier", "false")
	must(t, os.WriteFile(filepath.Join(spec, "package.json"), []byte(`{"name":"lib","version":"1.0.0"}`), 0o600))
	must(t, os.WriteFile(filepath.Join(spec, libraryName), []byte("library"), 0o600))
	archive, err := download(t.Context(), spec, t.TempDir())
	must(t, err)
	sum := sha512.New()
	_, err = io.Copy(sum, archive)
	must(t, err)
	must(t, archive.Close())
	return release{"lib", "sha512-" + base64.StdEncoding.EncodeToString(sum.Sum(nil))}, spec
}

func TestConcurrentInstallsDownloadOnce(t *testing.T) {
	r, spec := localRelease(t)
	path := filepath.Join(t.TempDir(), "cache", libraryName)
	var (
		installs errgroup.Group
		progress [4]bytes.Buffer
	)
	for i := range progress {
		installs.Go(func() error { return r.install(t.Context(), spec, path, &progress[i]) })
	}
	must(t, installs.Wait())
	downloads := 0
	for i := range progress {
		downloads += strings.Count(progress[i].String(), "Downloading")
	}
	if content, err := os.ReadFile(filepath.Clean(path)); string(content) != "library" || downloads != 1 {
		t.Errorf("got %q and %v after %d downloads", content, err, downloads)
	}
}

func TestChangedPackageIsNotInstalled(t *testing.T) {
	r, spec := localRelease(t)
	must(t, os.WriteFile(filepath.Join(spec, libraryName), []byte("another library"), 0o600))
	path := filepath.Join(t.TempDir(), libraryName)
	if err := r.install(t.Context(), spec, path, io.Discard); err == nil || !strings.Contains(err.Error(), "not the pinned") {
		t.Errorf("got %v, want a checksum error", err)
	}
	if left, _ := filepath.Glob(path + "*"); len(left) != 1 || left[0] != path+".lock" {
		t.Errorf("it left %q", left)
	}
}
