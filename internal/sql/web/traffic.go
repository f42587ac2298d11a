package web

import (
	"cmp"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// Traffic says where a visit came from, in the words of Google Analytics 4.
type Traffic struct {
	Source   string // in lower case, and never empty
	Medium   string // in lower case, and never empty
	Campaign string // as it was tagged, or empty
	Channel  string // one of the default channels
}

// The sources and mediums that are given where a URL has no tags.
const (
	directSource   = "(direct)"
	noMedium       = "(none)"
	notSet         = "(not set)"
	organicMedium  = "organic"
	referralMedium = "referral"
	emailMedium    = "email"
)

// origin is a source and a medium. Either is empty if it is unknown.
type origin struct{ source, medium string }

// TrafficOf returns where a visit to a page came from. Either URL may be empty or relative.
//
// The page's UTM parameters count first, then the id of an ad's click, then the referrer. Each fills in what those
// before it leave open. An id that a site adds to all its links stands in for a missing referrer.
func TrafficOf(pageURL, referrerURL string) Traffic {
	page := SplitURL(pageURL)
	tags := readTags(page)

	from := tags.utm.completedBy(tags.adClick)
	if from.source == "" || from.medium == "" {
		from = from.completedBy(cmp.Or(referrerOrigin(page, SplitURL(referrerURL)), tags.linkClick))
	}
	if from == (origin{}) && tags.campaign == "" {
		from = origin{source: directSource, medium: noMedium}
	}

	t := Traffic{
		Source:   cmp.Or(from.source, notSet),
		Medium:   cmp.Or(from.medium, notSet),
		Campaign: tags.campaign,
	}
	t.Channel = channelOf(t)
	return t
}

// completedBy fills in what an origin lacks from another. A tagged link that a search engine has listed does not
// make the link's own source a search engine.
func (o origin) completedBy(other origin) origin {
	o.source = cmp.Or(o.source, other.source)
	if other.medium != organicMedium || o.source == other.source {
		o.medium = cmp.Or(o.medium, other.medium)
	}
	return o
}

// referrerOrigin returns the origin that a referrer tells of. A referrer within the page's own site tells of none.
func referrerOrigin(page, referrer URL) origin {
	host := visitedHost(referrer)
	if host == "" {
		return origin{}
	}
	if referrer.namesApp() {
		return siteOfApp(host).origin(host)
	}

	domain := registrableDomain(host)
	if isWithin(visitedHost(page), cmp.Or(domain, host)) {
		return origin{}
	}
	return siteOfHost(host, domain).origin(strings.TrimPrefix(host, "www."))
}

// isWithin reports whether a host is a domain, or one of its subdomains.
func isWithin(host, domain string) bool {
	subdomain, ok := strings.CutSuffix(host, domain)
	return ok && (subdomain == "" || strings.HasSuffix(subdomain, "."))
}

// visitedHost returns a URL's host without a final dot. Some trackers leave the scheme out, so the first segment of
// a path also counts if it looks like a host, as in google.com, and not like a file, as in index.html.
func visitedHost(u URL) string {
	if u.Authority != "" {
		return strings.TrimSuffix(u.Host(), ".")
	}

	segment, _, hasPath := strings.Cut(u.Path, "/")
	host := strings.TrimSuffix(URL{Authority: segment}.Host(), ".")
	if registrableDomain(host) == "" {
		return ""
	}
	if _, isListed := publicsuffix.PublicSuffix(host); isListed || hasPath {
		return host
	}
	return ""
}
