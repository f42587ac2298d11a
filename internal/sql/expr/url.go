package expr

import (
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

var urlFunctions = map[string]function{
	"url_scheme":   urlPart(func(u urlParts) string { return strings.ToLower(u.scheme) }),
	"url_host":     urlPart(func(u urlParts) string { return strings.ToLower((&url.URL{Host: u.authority}).Hostname()) }),
	"url_path":     urlPart(func(u urlParts) string { return u.path }),
	"url_query":    urlPart(func(u urlParts) string { return u.query }),
	"url_fragment": urlPart(func(u urlParts) string { return u.fragment }),
	"url_port": fixed(1, func(a []value.Value) value.Value {
		return value.ParseNumber((&url.URL{Host: splitURL(a[0].String()).authority}).Port())
	}),
	"url_param":  fixed(2, urlParam),
	"url_decode": fixed(1, func(a []value.Value) value.Value { return value.String(urlDecode(a[0].String())) }),
	"url_encode": mapping(url.QueryEscape).madeOpaque(),
}

type urlParts struct{ scheme, authority, path, query, fragment string }

// splitURL only splits. url.Parse would refuse a whole URL for one stray
// percent sign, and browsers send those.
func splitURL(s string) (u urlParts) {
	s, u.fragment, _ = strings.Cut(strings.TrimSpace(s), "#")
	u.path, u.query, _ = strings.Cut(s, "?")
	before, rest, found := strings.Cut(u.path, "//")
	scheme, hasScheme := strings.CutSuffix(before, ":")
	if !found || before != "" && (!hasScheme || strings.Contains(scheme, "/")) {
		return u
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

// urlPart gives NULL for a part that is absent or empty.
func urlPart(part func(urlParts) string) function {
	return fixed(1, func(a []value.Value) value.Value {
		if s := part(splitURL(a[0].String())); s != "" {
			return value.String(s)
		}
		return value.Null
	})
}

func urlParam(a []value.Value) value.Value {
	want := a[1].String()
	for pair := range strings.SplitSeq(splitURL(a[0].String()).query, "&") {
		if name, text, _ := strings.Cut(pair, "="); pair != "" && urlDecode(name) == want {
			return value.String(urlDecode(text))
		}
	}
	return value.Null
}

// urlDecode leaves text as it is if an escape is broken, or is not of UTF-8.
func urlDecode(s string) string {
	if decoded, err := url.QueryUnescape(s); err == nil && utf8.ValidString(decoded) {
		return decoded
	}
	return s
}
