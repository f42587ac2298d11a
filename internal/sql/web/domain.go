package web

import (
	"strings"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"
)

// maxHostBytes is what the longest name in the DNS could take in UTF-8. Punycode takes quadratic time beyond it.
const maxHostBytes = 4 * 253

// Domain returns the registrable domain of the URL's host: its public suffix, and one label more. It returns "" if
// the URL has no host, or the host is an IP address, an app's id or a public suffix.
func (u URL) Domain() string {
	if u.namesApp() {
		return ""
	}
	return registrableDomain(strings.TrimSuffix(u.Host(), "."))
}

// registrableDomain takes a host in lower case with no final dot. The result is the end of the host as it is written,
// whether that is in Unicode or in Punycode.
func registrableDomain(host string) string {
	if len(host) > maxHostBytes || strings.Contains(host, ":") {
		return ""
	}

	// The list of suffixes is in Punycode.
	encoded, err := idna.ToASCII(host)
	if err != nil {
		return ""
	}
	domain, err := publicsuffix.EffectiveTLDPlusOne(encoded)
	if err != nil {
		return ""
	}

	for range strings.Count(encoded, ".") - strings.Count(domain, ".") {
		_, host, _ = strings.Cut(host, ".")
	}
	return host
}
