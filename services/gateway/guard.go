package gateway

import (
	"cmp"
	"context"
	"net/http"

	"github.com/rein-harness/rein/internal/api"
)

// guard serves only callers who have a good token and are within their rate. The request's context
// ends when the token is revoked or expires, and from then on nothing that handle writes is sent.
func (g *Gateway) guard(handle func(w http.ResponseWriter, r *http.Request, who api.Caller) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, t, err := g.identify(r)
		if err == nil {
			err = g.limit(who)
		}
		if err != nil {
			refuse(w, err)
			return
		}
		ctx, release := g.tokens.While(r.Context(), t)
		defer release()
		guarded := &guardedWriter{ResponseWriter: w, ctx: ctx}
		err = handle(guarded, r.WithContext(ctx), who)
		if err = cmp.Or(guarded.ended(), err); err != nil && !guarded.begun {
			w.Header().Del("Content-Length")
			refuse(w, err)
		}
	})
}

// guardedWriter sends nothing once its token has ended.
type guardedWriter struct {
	http.ResponseWriter
	ctx          context.Context
	begun, wrote bool
}

func (w *guardedWriter) ended() error {
	if why := context.Cause(w.ctx); api.Unauthorized.Has(why) {
		return why
	}
	return nil
}

func (w *guardedWriter) WriteHeader(status int) {
	if w.ended() == nil {
		w.begun = true
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *guardedWriter) Write(p []byte) (int, error) {
	// A status that was let through keeps its body, or a 200 would come empty.
	if err := w.ended(); err != nil && (!w.begun || w.wrote) {
		return 0, err
	}
	w.begun, w.wrote = true, true
	return w.ResponseWriter.Write(p)
}

// FlushError is what http.ResponseController flushes with.
func (w *guardedWriter) FlushError() error {
	if err := w.ended(); err != nil {
		return err
	}
	w.begun, w.wrote = true, true
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *guardedWriter) Flush() { _ = w.FlushError() } // the next write fails too

func (w *guardedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
