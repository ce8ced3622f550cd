// Package inspector serves the page that shows a running world. The page is plain
// ES modules on the JavaScript client, with no build step and nothing loaded from outside.
package inspector

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"path"

	"github.com/throng-sim/throng/replication/js"
)

//go:embed web
var web embed.FS

// policy lets the page run only the node's own scripts, so that even a slip in escaping users' text is harmless.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// The system's own table is not used, since on Windows other programs change it.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Handler serves the inspector at / and the JavaScript client at /client/. The files hold
// nothing about the world, so they need no token. needsToken tells the page to ask for one.
func Handler(needsToken bool) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { serve(w, r, web, "web/index.html") })
	mux.HandleFunc("GET /{file}", func(w http.ResponseWriter, r *http.Request) { serve(w, r, web, "web/"+r.PathValue("file")) })
	mux.HandleFunc("GET /client/{file}", func(w http.ResponseWriter, r *http.Request) { serve(w, r, js.FS, r.PathValue("file")) })
	mux.HandleFunc("GET /settings.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(map[string]bool{"needsToken": needsToken})
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// To a gRPC client, 404 says that there is no such service.
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			http.NotFound(w, r)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func serve(w http.ResponseWriter, r *http.Request, files fs.FS, name string) {
	content, err := fs.ReadFile(files, name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Cache-Control", "no-cache")
	_, _ = w.Write(content)
}
