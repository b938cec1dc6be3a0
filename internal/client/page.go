package client

import (
	"context"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
)

// List returns what a path lists, page after page, up to most items. Zero is no bound.
func List[T any](ctx context.Context, c Client, path string, most int) ([]T, error) {
	var all []T
	for path != "" {
		resp, err := c.send(ctx, http.MethodGet, path, nil, http.Header{})
		if err != nil {
			return nil, err
		}
		var page []T
		err = json.UnmarshalRead(resp.Body, &page)
		if _ = resp.Body.Close(); err != nil {
			return nil, err
		}
		if all = append(all, page...); most > 0 && len(all) >= most {
			return all[:most], nil
		}
		path = nextPage(resp.Header)
	}
	return all, nil
}

// nextPage returns the path of the next page, or nothing. A proxy may have added links of its own.
func nextPage(header http.Header) string {
	for link := range strings.SplitSeq(strings.Join(header.Values("Link"), ","), ",") {
		if target, ok := strings.CutSuffix(strings.TrimSpace(link), `>; rel="next"`); ok && strings.HasPrefix(target, "</") {
			return target[1:]
		}
	}
	return ""
}
