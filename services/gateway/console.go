package gateway

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed console/index.html console/icon.svg console/css console/js
var consoleFiles embed.FS

// consolePolicy lets the page load only its own files, and never turn a string into markup or code.
const consolePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// routeConsole serves the console's files, which hold no data, and its sign-in.
func (g *Gateway) routeConsole(mux *http.ServeMux) {
	mux.Handle("GET /{$}", http.RedirectHandler("/console/", http.StatusFound))
	mux.HandleFunc("GET /console/", consoleFile)
	mux.Handle("POST /console/links", g.serve(g.createLink))
	mux.HandleFunc("POST /console/session", func(w http.ResponseWriter, r *http.Request) {
		if err := g.signIn(r.Context(), request{Request: r, w: w}); err != nil {
			refuse(w, err)
		}
	})
	mux.Handle("GET /console/session", g.serve(whoAmI))
	mux.Handle("DELETE /console/session", g.serve(g.signOut))
}

func consoleFile(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Path[1:]
	if name == "console/" {
		name += "index.html"
	}
	if info, err := fs.Stat(consoleFiles, name); err != nil || info.IsDir() {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Security-Policy", consolePolicy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-cache")
	http.ServeFileFS(w, r, consoleFiles, name) //nolint:gosec // a file of the binary's
}
