package expr

import (
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// urlParts holds the parts of a URL as they were written. The authority has no user name or password.
type urlParts struct{ scheme, authority, path, query, fragment string }

// splitURL splits a URL without validating it. url.Parse would refuse a whole URL for one stray percent sign, and
// browsers send such URLs.
func splitURL(s string) (u urlParts) {
	s, u.fragment, _ = strings.Cut(strings.TrimSpace(s), "#")
	u.path, u.query, _ = strings.Cut(s, "?")

	before, rest, found := strings.Cut(u.path, "//")
	scheme, hasColon := strings.CutSuffix(before, ":")
	isScheme := hasColon && !strings.Contains(scheme, "/")
	if !found || (before != "" && !isScheme) {
		return u // the URL has no authority
	}

	u.scheme = scheme
	u.authority = rest
	u.path = "/"
	if i := strings.IndexByte(rest, '/'); i >= 0 {
		u.authority = rest[:i]
		u.path = rest[i:]
	}
	u.authority = u.authority[strings.LastIndexByte(u.authority, '@')+1:]
	return u
}

// urlPart implements a function that returns one part of a URL, or NULL if the part is absent or empty.
func urlPart(part func(urlParts) string) implementation {
	return simple(func(args []value.Value) value.Value {
		if s := part(splitURL(args[0].String())); s != "" {
			return value.String(s)
		}
		return value.Null
	})
}

func urlScheme(u urlParts) string   { return strings.ToLower(u.scheme) }
func urlPath(u urlParts) string     { return u.path }
func urlQuery(u urlParts) string    { return u.query }
func urlFragment(u urlParts) string { return u.fragment }

func urlHost(u urlParts) string {
	address := url.URL{Host: u.authority}
	return strings.ToLower(address.Hostname())
}

func urlPort(args []value.Value) value.Value {
	address := url.URL{Host: splitURL(args[0].String()).authority}
	return value.ParseNumber(address.Port())
}

// urlParam takes a URL and a name, and returns the decoded value of the first query parameter with that name.
func urlParam(args []value.Value) value.Value {
	want := args[1].String()
	for pair := range strings.SplitSeq(splitURL(args[0].String()).query, "&") {
		if name, text, _ := strings.Cut(pair, "="); pair != "" && unescape(name) == want {
			return value.String(unescape(text))
		}
	}
	return value.Null
}

func urlDecode(args []value.Value) value.Value { return value.String(unescape(args[0].String())) }

// unescape decodes percent escapes. It leaves the text as it is if an escape is broken, or the result is not UTF-8.
func unescape(s string) string {
	if decoded, err := url.QueryUnescape(s); err == nil && utf8.ValidString(decoded) {
		return decoded
	}
	return s
}
