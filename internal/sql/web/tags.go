package web

import (
	"cmp"
	"strings"
)

// tags holds what a page's URL says of the link that led to it.
type tags struct {
	utm       origin
	campaign  string
	adClick   origin // from an id that only an ad or an affiliate's link has
	linkClick origin // from an id that a site adds to all its links, paid or not
}

// readTags reads the parameters in a URL's query, and then those in its fragment, where single-page apps have them.
// Of two parameters with one meaning, the first that has a value counts.
func readTags(u URL) (t tags) {
	t.read(u.Query)
	t.read(u.Fragment)
	return t
}

func (t *tags) read(parameters string) {
	// A tool that tags a link often adds a second question mark, and a fragment has one before its query.
	for part := range strings.SplitSeq(parameters, "?") {
		for pair := range strings.SplitSeq(part, "&") {
			name, text, _ := strings.Cut(pair, "=")
			if text != "" {
				name = strings.TrimPrefix(name, "amp;") // a link that was copied out of HTML has &amp;
				t.set(strings.ToLower(Unescape(name)), text)
			}
		}
	}
}

// set takes one parameter, whose text is still escaped.
func (t *tags) set(name, text string) {
	switch name {
	case "utm_source":
		t.utm.source = cmp.Or(t.utm.source, strings.ToLower(tagValue(text)))
	case "utm_medium":
		t.utm.medium = cmp.Or(t.utm.medium, strings.ToLower(tagValue(text)))
	case "utm_campaign":
		t.campaign = cmp.Or(t.campaign, tagValue(text))
	default:
		t.adClick = cmp.Or(t.adClick, adClickOrigin(name))
		t.linkClick = cmp.Or(t.linkClick, linkClickOrigin(name))
	}
}

func tagValue(text string) string { return strings.TrimSpace(Unescape(text)) }

// adClickOrigin returns the origin that a parameter's name proves, if the parameter marks a paid click.
func adClickOrigin(name string) origin {
	switch name {
	case "gclid", "gbraid", "wbraid", "gad_source":
		return origin{"google", "cpc"}
	case "dclid":
		return origin{"google", "display"}
	case "msclkid":
		return origin{"bing", "cpc"}
	case "yclid":
		return origin{"yandex", "cpc"}
	case "ttclid":
		return origin{"tiktok", "cpc"}
	case "twclid":
		return origin{"twitter", "cpc"}
	case "li_fat_id":
		return origin{"linkedin", "cpc"}
	case "sccid":
		return origin{"snapchat", "cpc"}
	case "rdt_cid":
		return origin{"reddit", "cpc"}
	case "qclid":
		return origin{"quora", "cpc"}
	case "tblci":
		return origin{"taboola", "cpc"}
	case "irclickid":
		return origin{"impact", "affiliate"}
	case "cjevent":
		return origin{"cj", "affiliate"}
	case "awc":
		return origin{"awin", "affiliate"}
	}
	return origin{}
}

// linkClickOrigin returns the origin that a parameter's name suggests, if a site adds the parameter to unpaid links
// too. The source is the one that a referrer from that site gives.
func linkClickOrigin(name string) origin {
	switch name {
	case "fbclid":
		return origin{"facebook.com", referralMedium}
	case "igshid", "igsh":
		return origin{"instagram.com", referralMedium}
	case "epik":
		return origin{"pinterest.com", referralMedium}
	case "srsltid":
		return origin{"google", organicMedium}
	case "ysclid":
		return origin{"yandex", organicMedium}
	case "mc_cid":
		return origin{"mailchimp", emailMedium}
	}
	return origin{}
}
