package web

import (
	"slices"
	"strings"
)

// channelOf applies the rules of Google Analytics 4's default channel group for manually tagged traffic, in their
// order. Unlike those rules, it also takes a mail site for Email.
func channelOf(t Traffic) string {
	if t.Source == directSource && (t.Medium == noMedium || t.Medium == notSet) {
		return "Direct"
	}
	campaign := strings.ToLower(t.Campaign)
	if strings.Contains(campaign, "cross-network") {
		return "Cross-network"
	}

	kind := kindOfSource(t.Source)
	if isShoppingCampaign(campaign) {
		kind = shoppingSite
	}
	switch {
	case isPaid(t.Medium):
		return paidChannel(kind, t.Medium)
	case isDisplay(t.Medium):
		return "Display"
	}
	return unpaidChannel(kind, t.Source, t.Medium)
}

func paidChannel(kind siteKind, medium string) string {
	switch {
	case kind == shoppingSite:
		return "Paid Shopping"
	case kind == searchSite:
		return "Paid Search"
	case kind == socialSite:
		return "Paid Social"
	case kind == videoSite:
		return "Paid Video"
	case isDisplay(medium):
		return "Display"
	}
	return "Paid Other"
}

func unpaidChannel(kind siteKind, source, medium string) string {
	switch {
	case kind == shoppingSite:
		return "Organic Shopping"
	case kind == socialSite, isSocial(medium):
		return "Organic Social"
	case kind == videoSite, strings.Contains(medium, "video"):
		return "Organic Video"
	case kind == searchSite, medium == organicMedium:
		return "Organic Search"
	case isAny(medium, referralMedium, "app", "link"):
		return "Referral"
	case kind == mailSite, isEmail(source), isEmail(medium):
		return "Email"
	case medium == "affiliate":
		return "Affiliates"
	case medium == "audio":
		return "Audio"
	case source == "sms", medium == "sms":
		return "SMS"
	case source == "firebase", isPush(medium):
		return "Mobile Push Notifications"
	}
	return "Unassigned"
}

func isAny(text string, choices ...string) bool { return slices.Contains(choices, text) }

func isPaid(medium string) bool {
	return strings.Contains(medium, "cp") || strings.HasPrefix(medium, "paid") || isAny(medium, "ppc", "retargeting")
}

func isDisplay(medium string) bool {
	return isAny(medium, "display", "banner", "expandable", "interstitial", "cpm")
}

func isSocial(medium string) bool {
	return isAny(medium, "social", "social-network", "social-media", "sm", "social network", "social media")
}

func isEmail(text string) bool { return isAny(text, emailMedium, "e-mail", "e_mail", "e mail") }

func isPush(medium string) bool {
	return strings.HasSuffix(medium, "push") || strings.Contains(medium, "mobile") ||
		strings.Contains(medium, "notification")
}

// isShoppingCampaign reports whether a campaign's name has "shopping", or has "shop" after no letter but an e. So
// "eshop" counts, and "workshop" does not.
func isShoppingCampaign(campaign string) bool {
	for {
		before, after, found := strings.Cut(campaign, "shop")
		if !found {
			return false
		}
		last := byte(' ')
		if before != "" {
			last = before[len(before)-1]
		}
		if last < 'a' || last > 'z' || last == 'e' || strings.HasPrefix(after, "ping") {
			return true
		}
		campaign = campaign[len(before)+len("sho"):] // the p stays, as the letter before what follows
	}
}
