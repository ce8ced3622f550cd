package server

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/throng-sim/throng/internal/base/loopback"
)

// guard decides which web pages may talk to the node.
//
// With a secret a page needs a token, which browsers never attach by themselves, so any origin
// is harmless. Without one, a page could drive a node on its visitor's machine: directly,
// which the Origin shows, or by pointing its own name at 127.0.0.1, which the Host shows.
type guard struct {
	next         http.Handler
	origins      []string
	anyOrigin    bool
	loopbackOnly bool
}

func newGuard(o Options, next http.Handler) *guard {
	return &guard{
		next:         next,
		origins:      o.Origins,
		anyOrigin:    slices.Contains(o.Origins, "*") || len(o.Origins) == 0 && !o.Auth.Open(),
		loopbackOnly: o.Loopback && o.Auth.Open(),
	}
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("X-Content-Type-Options", "nosniff")
	header.Add("Vary", "Origin")
	if g.loopbackOnly && !loopback.Is(r.Host) {
		http.Error(w, fmt.Sprintf("refused: the Host %q is not this machine, and the node has no secret", r.Host), http.StatusForbidden)
		return
	}
	origin := r.Header.Get("Origin")
	if origin == "" || sameOrigin(origin, r.Host) {
		g.next.ServeHTTP(w, r)
		return
	}
	if !g.anyOrigin && !slices.Contains(g.origins, strings.ToLower(origin)) {
		http.Error(w, fmt.Sprintf("refused: the Origin %q is foreign; --allow-origin lets a page in", origin), http.StatusForbidden)
		return
	}
	if r.URL.Path == "/metrics" { // it takes no token, so no other page may read it
		g.next.ServeHTTP(w, r)
		return
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", "Grpc-Status, Grpc-Message, Grpc-Status-Details-Bin")
	if r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != "" {
		header.Set("Access-Control-Allow-Methods", "GET, POST")
		header.Set("Access-Control-Allow-Headers",
			"Authorization, Content-Type, Connect-Protocol-Version, Connect-Timeout-Ms, Grpc-Timeout, X-Grpc-Web, X-User-Agent")
		header.Set("Access-Control-Max-Age", "7200")
		w.WriteHeader(http.StatusNoContent)
		return
	}
	g.next.ServeHTTP(w, r)
}

func sameOrigin(origin, host string) bool {
	u, err := url.Parse(origin)
	return err == nil && u.Host != "" && strings.EqualFold(u.Host, host)
}

// ParseOrigin returns an origin as browsers send it.
func ParseOrigin(text string) (string, error) {
	if text == "*" {
		return text, nil
	}
	u, err := url.Parse(strings.ToLower(strings.TrimSuffix(text, "/")))
	if err != nil || u.Scheme == "" || u.Host == "" || u.Path != "" || strings.Contains(u.Host, "*") {
		return "", fmt.Errorf("%q is not an origin such as https://game.example or http://localhost:5173", text)
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(u.Host, defaultPort), nil
}
