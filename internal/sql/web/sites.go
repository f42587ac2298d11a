package web

import (
	"strings"
	"sync"
)

// siteKind says what sort of site a visit came from.
type siteKind uint8

const (
	otherSite siteKind = iota
	searchSite
	socialSite
	videoSite
	shoppingSite
	mailSite
)

// site is one line of the lists in site_lists.go. The zero site stands for any site that is not listed.
type site struct {
	name string
	kind siteKind
}

// origin returns the origin of a visit that the site has referred. address is the site's host, or its app's id.
func (s site) origin(address string) origin {
	switch s.kind {
	case searchSite:
		return origin{source: s.name, medium: organicMedium}
	case mailSite:
		return origin{source: address, medium: emailMedium}
	}
	return origin{source: address, medium: referralMedium}
}

// siteIndex finds the listed sites.
type siteIndex struct {
	byName  map[string]site
	byHost  map[string]site
	byBrand map[string]site // by a host without its public suffix, such as search.yahoo
	byApp   map[string]site
}

var sites = sync.OnceValue(func() *siteIndex {
	index := &siteIndex{
		byName:  map[string]site{},
		byHost:  map[string]site{},
		byBrand: map[string]site{},
		byApp:   map[string]site{},
	}
	index.add(searchSite, searchSites)
	index.add(socialSite, socialSites)
	index.add(videoSite, videoSites)
	index.add(shoppingSite, shoppingSites)
	index.add(mailSite, mailSites)
	return index
})

func (index *siteIndex) add(kind siteKind, list string) {
	for line := range strings.Lines(strings.TrimSpace(list)) {
		words := strings.Fields(line)
		listed := site{name: words[0], kind: kind}
		for _, word := range words {
			switch {
			case strings.HasPrefix(word, "app:"):
				index.byApp[strings.TrimPrefix(word, "app:")] = listed
			case strings.HasSuffix(word, ".*"):
				index.byBrand[strings.TrimSuffix(word, ".*")] = listed
			case strings.Contains(word, "."):
				index.byHost[word] = listed
			default:
				index.byName[word] = listed
			}
		}
	}
}

func siteOfApp(id string) site { return sites().byApp[id] }

// siteOfHost takes a host and its registrable domain. The longest listed host that the host lies within decides.
func siteOfHost(host, domain string) site {
	if domain == "" {
		return site{}
	}
	index := sites()
	suffix := domain[strings.IndexByte(domain, '.'):]
	hasBrands := isNationalSuffix(suffix)

	for rest := host; len(rest) >= len(domain); _, rest, _ = strings.Cut(rest, ".") {
		listed, ok := index.byHost[rest]
		if !ok && hasBrands {
			listed, ok = index.byBrand[strings.TrimSuffix(rest, suffix)]
		}
		if ok && (rest != domain || listed.covers(strings.TrimSuffix(host, rest))) {
			return listed
		}
	}

	if first, _, _ := strings.Cut(host, "."); host != domain && isAny(first, "mail", "webmail") {
		return site{kind: mailSite}
	}
	return site{}
}

// isNationalSuffix reports whether a public suffix is .com, or is a country's, such as .de or .co.uk.
func isNationalSuffix(suffix string) bool {
	for _, generic := range []string{".com.", ".co."} {
		if strings.HasPrefix(suffix, generic) {
			return len(suffix) == len(generic)+len("uk")
		}
	}
	return suffix == ".com" || len(suffix) == len(".de")
}

// covers reports whether a subdomain of a listed domain, given with its final dot, is the same site. The owner of a
// search engine, a shop or a mail service has much else, such as docs.google.com, so only its front doors count.
func (s site) covers(subdomain string) bool {
	if s.kind == socialSite || s.kind == videoSite {
		return true
	}
	isCountry := len(subdomain) == len("uk.")
	return isCountry || isAny(subdomain, "", "www.", "m.", "mobile.", "search.", "images.")
}

// kindOfSource takes a source, which may be a site's name, a host or an app's id.
func kindOfSource(source string) siteKind {
	if !strings.Contains(source, ".") {
		return sites().byName[source].kind
	}
	if app := siteOfApp(source); app.kind != otherSite {
		return app.kind
	}
	return siteOfHost(source, registrableDomain(source)).kind
}
