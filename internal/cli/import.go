package cli

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rein-harness/rein/internal/manifest"
	"github.com/rein-harness/rein/internal/mcpclient"
)

// importTools lists the tools of a manifest's MCP servers, and pins them in its bundle.
func (s source) importTools(ctx context.Context, bundle *manifest.Bundle) error {
	servers, err := manifest.Servers(*bundle)
	if err != nil || len(servers) == 0 {
		return err
	}
	folder, err := filepath.Abs(filepath.Dir(s.file))
	if err != nil {
		return err
	}
	bundle.Imported = make([]manifest.Imported, len(servers))
	faults := make(manifest.Errors, len(servers))
	var listing sync.WaitGroup
	for i, server := range servers {
		if server.NeedsFolder() {
			server.Folder = folder
		}
		listing.Go(func() {
			tools, err := mcpclient.List(ctx, server)
			bundle.Imported[i] = manifest.Imported{Server: server.Name, Folder: server.Folder, Tools: tools}
			if fault, failed := errors.AsType[*mcpclient.Fault](err); failed {
				message := "tools.mcp." + server.Name + ": its tools cannot be listed: " + fault.Cause + "\n" + fault.Stderr
				faults[i] = manifest.Error{File: bundle.File, Line: server.Line, Message: strings.ReplaceAll(strings.TrimSpace(message), "\n", "\n    ")}
			}
		})
	}
	listing.Wait()
	if faults = slices.DeleteFunc(faults, func(e manifest.Error) bool { return e.Message == "" }); len(faults) > 0 {
		return faults
	}
	return nil
}
