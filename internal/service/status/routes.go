package status

import (
	"embed"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

//go:embed page
var assets embed.FS

//go:embed index.html
var index string

// policy lets the page load only its own files, and makes the browser refuse to turn any text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Mount adds the page's routes. All are GET, and the page names them relatively,
// so it also works under a proxy's prefix.
func (b *Board) Mount(routes *http.ServeMux) {
	handle := func(path string, serve http.HandlerFunc) {
		routes.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", policy)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cache-Control", "no-store")
			serve(w, r)
		})
	}
	handle("/{$}", b.page)
	handle("/page/{file}", http.FileServerFS(assets).ServeHTTP)
	handle("/status", func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, b.report(time.Now())) })
	handle("/status/key", b.lookUp)
}

// page holds the first report, so that it is drawn at once. The encoder escapes every <, so no text can end the element.
func (b *Board) page(w http.ResponseWriter, _ *http.Request) {
	before, after, _ := strings.Cut(index, "{status}")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	fmt.Fprint(w, before)
	_ = json.NewEncoder(w).Encode(b.report(time.Now())) // fails only if the client has gone
	fmt.Fprint(w, after)
}

type refusal struct {
	Error string `json:"error"`
}

func (b *Board) lookUp(w http.ResponseWriter, r *http.Request) {
	switch query := r.URL.Query(); {
	case !b.pipeline.ShowsSessions:
		answer(w, http.StatusForbidden, refusal{"keys are looked up only with SESSIONIZER_STATUS_SESSIONS=true"})
	case !query.Has("key"):
		answer(w, http.StatusBadRequest, refusal{"name a key, percent-encoded, as in /status/key?key=user-1"})
	default:
		if held, err := b.lookups.ask(r.Context(), query.Get("key")); err != nil {
			answer(w, http.StatusServiceUnavailable, refusal{err.Error()})
		} else {
			answer(w, http.StatusOK, held)
		}
	}
}

func answer[T report | found | refusal](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
