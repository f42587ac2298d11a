package web

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestTrafficIsAttributed(t *testing.T) {
	const page = "https://www.shop.co.uk/p"
	const direct = "(direct) | (none) |  | Direct"
	for _, c := range []struct{ url, referrer, want string }{
		{"", "", direct},
		{page, "-", direct},
		{page, "/cart", direct},
		{page, "index.html", direct},
		{page, "https://PAY.shop.co.uk.:8443/", direct},
		{"http://localhost:3000/", "http://localhost:8080/", direct},
		{"http://192.0.2.1/", "http://192.0.2.1/a", direct},
		{"shop.example/p", "shop.example/cart", direct},
		{page + "?utm_source=&utm_medium=+", "", direct},

		{page, "https://www.myshop.co.uk/", "myshop.co.uk | referral |  | Referral"},
		{"https://myshop.co.uk/", "https://shop.co.uk/", "shop.co.uk | referral |  | Referral"},
		{"https://a.github.io/", "https://google.github.io/", "google.github.io | referral |  | Referral"},
		{page, "https://docs.google.com/d/1", "docs.google.com | referral |  | Referral"},
		{page, "https://google.com.evil.net/", "google.com.evil.net | referral |  | Referral"},
		{page, "https://aws.amazon.com/", "aws.amazon.com | referral |  | Referral"},
		{page, "https://news.yahoo.com/", "news.yahoo.com | referral |  | Referral"},
		{page, "android-app://com.slack/", "com.slack | referral |  | Referral"},

		{page, "https://www.google.co.uk/", "google | organic |  | Organic Search"},
		{"", "www.google.com.br", "google | organic |  | Organic Search"},
		{"/p", "https://r.search.yahoo.co.jp/x", "yahoo | organic |  | Organic Search"},
		{page, "https://cn.bing.com/", "bing | organic |  | Organic Search"},
		{page, "https://www4.bing.com/", "bing | organic |  | Organic Search"},
		{page, "android-app://com.google.android.googlequicksearchbox/https/www.google.com",
			"google | organic |  | Organic Search"},
		{page, "https://mail.google.com/", "mail.google.com | email |  | Email"},
		{page, "https://mg.mail.yahoo.com/", "mg.mail.yahoo.com | email |  | Email"},
		{page, "https://outlook.live.com/", "outlook.live.com | email |  | Email"},
		{page, "android-app://com.google.android.gm/", "com.google.android.gm | email |  | Email"},
		{page, "https://l.facebook.com/", "l.facebook.com | referral |  | Organic Social"},
		{page, "https://t.co/x", "t.co | referral |  | Organic Social"},
		{page, "android-app://com.linkedin.android", "com.linkedin.android | referral |  | Organic Social"},
		{page, "https://m.youtube.com/", "m.youtube.com | referral |  | Organic Video"},
		{page, "https://www.amazon.de/", "amazon.de | referral |  | Organic Shopping"},
		{page, "https://shopping.google.com/", "shopping.google.com | referral |  | Organic Shopping"},

		{"?UTM_Source=Letter&utm%5Fmedium=E-Mail&utm_campaign=Spring+S%C3%A4le", "https://bing.com/",
			"letter | e-mail | Spring Säle | Email"},
		{page + "#/home?utm_source=a&utm_medium=sms", "", "a | sms |  | SMS"},
		{page + "?x=1?utm_source=a&amp;utm_medium=audio#utm_source=b", page, "a | audio |  | Audio"},
		{page + "?utm_source=a&utm_campaign=100%", "", "a | (not set) | 100% | Unassigned"},
		{page + "?utm_campaign=x", "", "(not set) | (not set) | x | Unassigned"},
		{page + "?utm_source=a", "https://google.com/", "a | (not set) |  | Unassigned"},
		{page + "?utm_source=chatgpt.com", "https://chatgpt.com/", "chatgpt.com | referral |  | Referral"},
		{page + "?utm_source=IG&utm_medium=paid_social", "", "ig | paid_social |  | Paid Social"},

		{page + "?gclid=1&utm_campaign=x", "https://www.google.com/", "google | cpc | x | Paid Search"},
		{page + "?wbraid=1", "", "google | cpc |  | Paid Search"},
		{page + "?gclid=", "", direct},
		{page + "?gclid=1&utm_source=youtube", "", "youtube | cpc |  | Paid Video"},
		{page + "?dclid=1", "", "google | display |  | Display"},
		{page + "?msclkid=1", "https://duckduckgo.com/", "bing | cpc |  | Paid Search"},
		{page + "?ttclid=1", "", "tiktok | cpc |  | Paid Social"},
		{page + "?cjevent=1", "", "cj | affiliate |  | Affiliates"},
		{page + "?fbclid=1", "", "facebook.com | referral |  | Organic Social"},
		{page + "?fbclid=1", "https://l.instagram.com/", "l.instagram.com | referral |  | Organic Social"},
	} {
		got := TrafficOf(c.url, c.referrer)
		if text := strings.Join([]string{got.Source, got.Medium, got.Campaign, got.Channel}, " | "); text != c.want {
			t.Errorf("%q from %q gives %s, want %s", c.url, c.referrer, text, c.want)
		}
	}
}

// The model is a table of patterns, over a line with the source's kind, the source, the medium and the campaign.
func TestChannelsFollowTheRulesInOrder(t *testing.T) {
	const paid = `medium=([^;]*cp[^;]*|ppc|retargeting|paid[^;]*);`
	const shopping = `campaign=.*(([^a-df-z])shop|shopping)|campaign=shop|kind=shopping`
	type rule struct {
		channel  string
		patterns []*regexp.Regexp
	}
	all := func(channel string, patterns ...string) rule {
		r := rule{channel: channel}
		for _, pattern := range patterns {
			r.patterns = append(r.patterns, regexp.MustCompile(pattern))
		}
		return r
	}
	rules := []rule{
		all("Direct", `source=\(direct\);medium=\((none|not set)\)`),
		all("Cross-network", `campaign=.*cross-network`),
		all("Paid Shopping", shopping, paid),
		all("Paid Search", `kind=search`, paid),
		all("Paid Social", `kind=social`, paid),
		all("Paid Video", `kind=video`, paid),
		all("Display", `medium=(display|banner|expandable|interstitial|cpm);`),
		all("Paid Other", paid),
		all("Organic Shopping", shopping),
		all("Organic Social", `kind=social|medium=(social([- ](network|media))?|sm);`),
		all("Organic Video", `kind=video|medium=[^;]*video`),
		all("Organic Search", `kind=search|medium=organic;`),
		all("Referral", `medium=(referral|app|link);`),
		all("Email", `kind=mail|(source|medium)=e[-_ ]?mail;`),
		all("Affiliates", `medium=affiliate;`),
		all("Audio", `medium=audio;`),
		all("SMS", `(source|medium)=sms;`),
		all("Mobile Push Notifications", `source=firebase;|medium=[^;]*(push;|mobile|notification)`),
		all("Unassigned"),
	}
	model := func(line string) string {
		for _, r := range rules {
			holds := true
			for _, pattern := range r.patterns {
				holds = holds && pattern.MatchString(line)
			}
			if holds {
				return r.channel
			}
		}
		return ""
	}

	sources := strings.Split("search:bing,social:t.co,video:vimeo,shopping:ebay.de,mail:gmail,"+
		":(direct),:e_mail,:sms,:firebase,:x1,:x2", ",")
	mediums := strings.Split("(none),(not set),cpc,cpm,ecpv,ppc,retargeting,paid social,unpaid,banner,social,sm,"+
		"social media,myvideo,organic,referral,app,e mail,affiliate,audio,sms,web_push,pushed,mobile1,x", ",")
	pieces := []string{"", "", "", "", "", "Shop", "work", "e", "ping", "_", "Cross-Network"}

	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	seen := map[string]bool{}
	for range 2000 {
		kind, source, _ := strings.Cut(pick(sources), ":")
		traffic := Traffic{Source: source, Medium: pick(mediums), Campaign: pick(pieces) + pick(pieces) + pick(pieces)}
		line := "kind=" + kind + ";source=" + source + ";medium=" + traffic.Medium + ";campaign=" + traffic.Campaign
		want := model(strings.ToLower(line))
		if got := channelOf(traffic); got != want {
			t.Fatalf("%s gives %s, want %s", line, got, want)
		}
		seen[want] = true
	}
	if len(seen) != len(rules) {
		t.Errorf("only these channels were met: %v", seen)
	}
}

// A visit's source must lead back to its site, since the channel goes by the source.
func TestEveryListedHostAndAppIsOfItsKind(t *testing.T) {
	for kind, list := range map[siteKind]string{
		searchSite:   searchSites,
		socialSite:   socialSites,
		videoSite:    videoSites,
		shoppingSite: shoppingSites,
		mailSite:     mailSites,
	} {
		for word := range strings.FieldsSeq(list) {
			source := word
			if id, isApp := strings.CutPrefix(word, "app:"); isApp {
				source = TrafficOf("", "android-app://"+id).Source
			} else if strings.Contains(word, ".") {
				source = TrafficOf("", "https://"+strings.Replace(word, "*", "co.uk", 1)).Source
			}
			if got := kindOfSource(source); got != kind {
				t.Errorf("%s gives the source %s, of the kind %d and not %d", word, source, got, kind)
			}
		}
	}
}
