package web

import (
	"net/url"
	"strings"
	"unicode/utf8"
)

// URL holds the parts of a URL as they were written. The authority has no user name or password.
type URL struct{ Scheme, Authority, Path, Query, Fragment string }

// SplitURL splits a URL without validating it. url.Parse would refuse a whole URL for one stray percent sign, and
// browsers send such URLs.
func SplitURL(s string) (u URL) {
	s, u.Fragment, _ = strings.Cut(strings.TrimSpace(s), "#")
	u.Path, u.Query, _ = strings.Cut(s, "?")

	before, rest, found := strings.Cut(u.Path, "//")
	scheme, hasColon := strings.CutSuffix(before, ":")
	isScheme := hasColon && !strings.Contains(scheme, "/")
	if !found || (before != "" && !isScheme) {
		return u // the URL has no authority
	}

	u.Scheme = scheme
	u.Authority = rest
	u.Path = "/"
	if i := strings.IndexByte(rest, '/'); i >= 0 {
		u.Authority = rest[:i]
		u.Path = rest[i:]
	}
	u.Authority = u.Authority[strings.LastIndexByte(u.Authority, '@')+1:]
	return u
}

// Host returns the URL's host in lower case, without its port. It returns "" if the URL has none.
func (u URL) Host() string {
	address := url.URL{Host: u.Authority}
	return strings.ToLower(address.Hostname())
}

// namesApp reports whether the URL has the id of an app in place of a host, as Android's referrers do.
func (u URL) namesApp() bool { return strings.EqualFold(u.Scheme, "android-app") }

// Unescape decodes percent escapes. It leaves the text as it is if an escape is broken, or the result is not UTF-8.
func Unescape(s string) string {
	if decoded, err := url.QueryUnescape(s); err == nil && utf8.ValidString(decoded) {
		return decoded
	}
	return s
}
