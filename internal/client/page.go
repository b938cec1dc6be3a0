package client

import (
	"context"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/wire"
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
		path = wire.Next(resp.Header)
	}
	return all, nil
}
