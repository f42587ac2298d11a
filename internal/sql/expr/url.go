package expr

import (
	"net/url"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/web"
)

// urlPart implements a function that returns one part of a URL, or NULL if the part is absent or empty.
func urlPart(part func(web.URL) string) implementation {
	return simple(func(args []value.Value) value.Value {
		if s := part(web.SplitURL(args[0].String())); s != "" {
			return value.String(s)
		}
		return value.Null
	})
}

func urlScheme(u web.URL) string   { return strings.ToLower(u.Scheme) }
func urlPath(u web.URL) string     { return u.Path }
func urlQuery(u web.URL) string    { return u.Query }
func urlFragment(u web.URL) string { return u.Fragment }

func urlPort(args []value.Value) value.Value {
	address := url.URL{Host: web.SplitURL(args[0].String()).Authority}
	return value.ParseNumber(address.Port())
}

// urlParam takes a URL and a name, and returns the decoded value of the first query parameter with that name.
func urlParam(args []value.Value) value.Value {
	want := args[1].String()
	for pair := range strings.SplitSeq(web.SplitURL(args[0].String()).Query, "&") {
		if name, text, _ := strings.Cut(pair, "="); pair != "" && web.Unescape(name) == want {
			return value.String(web.Unescape(text))
		}
	}
	return value.Null
}

func urlDecode(args []value.Value) value.Value { return value.String(web.Unescape(args[0].String())) }
