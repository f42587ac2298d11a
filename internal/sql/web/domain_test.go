package web

import (
	"strings"
	"testing"
)

func TestDomainsAreRegistrable(t *testing.T) {
	for url, want := range map[string]string{
		"https://a.b.example.com/x.y":       "example.com",
		"HTTP://user:pw@WWW.Shop.CO.UK.:80": "shop.co.uk",
		"//cdn.shop.example":                "shop.example",
		"https://docs.me.github.io":         "me.github.io",
		"https://www.BÜCHER.de":             "bücher.de",
		"https://www.xn--bcher-kva.de":      "xn--bcher-kva.de",
		"https://www.食狮.公司.cn":              "食狮.公司.cn",
		"https://my_app.shop.example":       "shop.example",

		"":                                    "",
		"www.example.com/x":                   "",
		"https://co.uk":                       "",
		"https://localhost":                   "",
		"https://a..com":                      "",
		"https://192.0.2.1:80":                "",
		"https://[::ffff:192.0.2.1]":          "",
		"android-app://com.google.android.gm": "",

		"https://" + strings.Repeat("é", maxHostBytes) + ".com": "",
	} {
		if got := SplitURL(url).Domain(); got != want {
			t.Errorf("%.60q gives %q, want %q", url, got, want)
		}
	}
}
