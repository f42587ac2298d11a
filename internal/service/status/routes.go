package status

import (
	"embed"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

//go:embed page
var assets embed.FS

//go:embed index.html
var indexHTML string

// securityPolicy lets the page load only its own files, and makes the browser refuse to turn any text into markup.
const securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'"

// Mount adds the page's routes. All are GET. The page names them by relative URLs,
// so it also works under a proxy's prefix.
func (b *Page) Mount(routes *http.ServeMux) {
	handle := func(path string, serve http.HandlerFunc) {
		routes.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", securityPolicy)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cache-Control", "no-store")
			serve(w, r)
		})
	}
	handle("/{$}", b.serveIndex)
	handle("/page/{file}", http.FileServerFS(assets).ServeHTTP)
	handle("/status", b.serveReport)
	handle("/status/key", b.withSessions(b.serveLookup))
	handle("/status/timeline", b.withSessions(b.serveTimeline))
}

// serveIndex puts the first report in the HTML, so that the page is drawn at once.
// The encoder escapes every <, so no text in the report can end its element.
func (b *Page) serveIndex(w http.ResponseWriter, _ *http.Request) {
	before, after, _ := strings.Cut(indexHTML, "{status}")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	fmt.Fprint(w, before)
	_ = json.NewEncoder(w).Encode(b.report(time.Now())) // fails only if the client has gone
	fmt.Fprint(w, after)
}

func (b *Page) serveReport(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, b.report(time.Now()))
}

// withSessions refuses requests unless the page may show what is in events.
func (b *Page) withSessions(serve http.HandlerFunc) http.HandlerFunc {
	if b.pipeline.ShowsSessions {
		return serve
	}
	return func(w http.ResponseWriter, _ *http.Request) {
		writeError(w, http.StatusForbidden, "keys are looked up only with SESSIONIZER_STATUS_SESSIONS=true")
	}
}

func (b *Page) serveLookup(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	key := query.Get("key")
	switch {
	case query.Has("id"):
		var isKnown bool
		key, isKnown = b.keyOf(parseKeyID(query.Get("id")))
		if !isKnown {
			writeError(w, http.StatusNotFound, "no key has that id any more; paste the whole key")
			return
		}
	case !query.Has("key"):
		writeError(w, http.StatusBadRequest, "name a key, percent-encoded, as in /status/key?key=user-1")
		return
	}

	found, err := b.lookUp(r.Context(), key)
	if err != nil {
		writeError(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	writeJSON(w, http.StatusOK, found)
}

func (b *Page) serveTimeline(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	more, err := strconv.Atoi(query.Get("more"))
	if err != nil || more < 0 || more > maxLanes || len(query["id"]) > maxLanes {
		message := fmt.Sprintf("name up to %d ids, and how many more keys to add, as in ?more=%[1]d", maxLanes)
		writeError(w, http.StatusBadRequest, message)
		return
	}
	var ids []KeyID
	for _, text := range query["id"] {
		ids = append(ids, parseKeyID(text))
	}

	timeline, err := b.timeline(r.Context(), ids, more)
	if err != nil {
		writeError(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	writeJSON(w, http.StatusOK, timeline)
}

type errorReport struct {
	Error string `json:"error"`
}

func writeError(w http.ResponseWriter, code int, message string) {
	writeJSON(w, code, errorReport{Error: message})
}

func writeJSON[T report | lookupReport | timelineReport | errorReport](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
