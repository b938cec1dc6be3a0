package mcpclient

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rein-harness/rein/internal/event"
	"github.com/rein-harness/rein/internal/manifest"
)

// The limits of one server's list.
const (
	maxTools     = 2000
	maxListBytes = 4 << 20
)

// List connects to a server for as long as it takes to list its tools. Its error is a *Fault.
func List(ctx context.Context, server *manifest.Server) ([]manifest.Listed, error) {
	s, err := connect(ctx, server)
	if err != nil {
		return nil, err
	}
	defer s.close()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := s.list(ctx); err != nil {
		return nil, s.fault(err)
	}
	return s.tools, nil
}

// list asks for the tools, and keeps them in the order of their names.
func (s *session) list(ctx context.Context) error {
	began := time.Now()
	var tools []manifest.Listed
	size := 0
	for pages, cursor := 1, ""; ; pages++ {
		page, err := s.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		if err != nil {
			return err
		}
		for _, tool := range page.Tools {
			listed := manifest.Listed{Name: tool.Name, Description: s.conceal.Replace(tool.Description), Input: s.schema(tool.InputSchema), Output: s.schema(tool.OutputSchema)}
			tools, size = append(tools, listed), size+len(listed.Name)+len(listed.Description)+len(listed.Input)+len(listed.Output)
		}
		if max(pages, len(tools)) > maxTools || size > maxListBytes {
			return fmt.Errorf("its list is over the limit of %d tools, as many pages, or %d MiB", maxTools, maxListBytes>>20)
		}
		if cursor = page.NextCursor; cursor == "" {
			break
		}
	}
	slices.SortFunc(tools, func(a, b manifest.Listed) int { return strings.Compare(a.Name, b.Name) })
	for i := 1; i < len(tools); i++ {
		if tools[i].Name == tools[i-1].Name && difference(tools[i], tools[i-1]) != "" {
			return fmt.Errorf("it lists two different tools named %.128q", tools[i].Name)
		}
	}
	s.tools, s.listedAt = slices.CompactFunc(tools, func(a, b manifest.Listed) bool { return a.Name == b.Name }), began
	return nil
}

// schema spells a schema one way, so that only a real change shows as one.
func (s *session) schema(value any) event.JSON {
	if value == nil {
		return nil
	}
	encoded, _ := json.Marshal(s.settle(value), json.Deterministic(true)) // it was decoded from JSON
	return encoded
}

// settle conceals the variables in a value's strings, and sorts `required`, which some servers make from a set.
func (s *session) settle(value any) any {
	switch v := value.(type) {
	case string:
		return strings.ToValidUTF8(s.conceal.Replace(v), "\ufffd")
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = s.settle(item)
		}
		return items
	case map[string]any:
		members := make(map[string]any, len(v))
		for key, member := range v {
			members[key] = s.settle(member)
		}
		if required, ok := members["required"].([]any); ok {
			slices.SortFunc(required, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
		return members
	}
	return value
}

// change says how the latest list departs from a pinned tool, or is empty.
func (s *session) change(pinned manifest.Listed) string {
	i, found := slices.BinarySearchFunc(s.tools, pinned.Name, func(t manifest.Listed, name string) int { return strings.Compare(t.Name, name) })
	if !found {
		return "no longer offers it"
	}
	return difference(s.tools[i], pinned)
}

func difference(a, b manifest.Listed) string {
	switch {
	case a.Description != b.Description:
		return "has changed its description"
	case string(a.Input) != string(b.Input):
		return "has changed its input schema"
	case string(a.Output) != string(b.Output):
		return "has changed its output schema"
	}
	return ""
}
