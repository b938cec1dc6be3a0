package gateway

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/rein-harness/rein/internal/api"
	"github.com/rein-harness/rein/internal/event"
)

// place is where an item stands in a list. It never changes, so a page that starts after one
// neither repeats nor skips an item, whatever has come or gone since the page before.
type place struct {
	Rank   int64  `json:"r"`
	ID     string `json:"i"`
	Tenant string `json:"t"`
}

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.Rank, other.Rank), strings.Compare(p.ID, other.ID), strings.Compare(p.Tenant, other.Tenant))
}

// page is the part of a list that a request asks for. after is nil for the first.
type page struct {
	limit int
	after *place
}

func (r request) page() (p page, err error) {
	query := r.URL.Query()
	if p.limit, err = strconv.Atoi(cmp.Or(query.Get("limit"), "100")); err != nil || p.limit < 1 || p.limit > api.MaxPage {
		return p, api.Invalid.At("limit", "must be a number from 1 to %d", api.MaxPage)
	}
	if cursor := query.Get("cursor"); cursor != "" {
		decoded, err := base64.RawURLEncoding.DecodeString(cursor)
		if err != nil || json.Unmarshal(decoded, &p.after) != nil || p.after == nil || p.after.ID == "" {
			return p, api.Invalid.At("cursor", "must come from the Link header of the page before")
		}
	}
	return p, nil
}

// replyPage answers with one page of all, and links to the next if there is one.
func replyPage[T any](r request, p page, all []T, placeOf func(T) place) error {
	if p.after != nil {
		all = slices.DeleteFunc(all, func(item T) bool { return placeOf(item).compare(*p.after) <= 0 })
	}
	slices.SortFunc(all, func(a, b T) int { return placeOf(a).compare(placeOf(b)) })
	if len(all) > p.limit {
		all = all[:p.limit]
		cursor, err := event.Marshal(placeOf(all[p.limit-1]))
		if err != nil {
			return err
		}
		query := r.URL.Query()
		query.Set("cursor", base64.RawURLEncoding.EncodeToString(cursor))
		r.w.Header().Set("Link", fmt.Sprintf(`<%s?%s>; rel="next"`, r.URL.EscapedPath(), query.Encode()))
	}
	return r.reply(http.StatusOK, all)
}
