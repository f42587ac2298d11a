package web

import (
	"net/netip"
	"testing"
)

func TestAddressesAreReadAsLogsHaveThem(t *testing.T) {
	for want, texts := range map[string][]string{
		"192.0.2.1": {
			"192.0.2.1", " 192.0.2.1\r\n", "192.0.2.1:443", `"192.0.2.1"`, "/192.0.2.1:5", "::ffff:192.0.2.1",
			"::FFFF:c000:201", "[::ffff:192.0.2.1]:80", "192.0.2.1, 10.0.0.1", "unknown,192.0.2.1:80,::1",
		},
		"2001:db8::1": {"2001:DB8:0::1", "[2001:db8::1]", "[2001:db8::1]:443", "2001:db8::1%eth0"},
		"invalid IP":  {"", "-", ",", "192.0.2", "192.0.2.256", "192.000.002.001", "a.example:80", "3221225985", "["},
	} {
		for _, text := range texts {
			if got, ok := ParseAddress(text); got.String() != want || ok != got.IsValid() {
				t.Errorf("%q gives %s and %v, want %s", text, got, ok, want)
			}
		}
	}
}

func TestAListsFirstPublicAddressIsPreferred(t *testing.T) {
	for list, want := range map[string]string{
		"10.0.0.1, ::1, 100.64.0.1, 192.0.2.1, 192.0.2.2": "192.0.2.1",
		"unknown, 10.0.0.1, 10.0.0.2":                     "10.0.0.1",
	} {
		if got, _ := ParsePublicAddress(list); got.String() != want {
			t.Errorf("%q gives %s, want %s", list, got, want)
		}
	}
}

func TestRangesHoldTheirAddresses(t *testing.T) {
	for _, c := range []struct{ text, inside, outside string }{
		{" 10.0.0.0/8 ", "10.255.255.255", "11.0.0.0"},
		{"10.1.2.3/8", "10.0.0.0", "9.255.255.255"},
		{"10.1.2.3", "10.1.2.3", "10.1.2.2"},
		{"::ffff:10.0.0.0/104", "10.1.2.3", "11.0.0.0"},
		{"0.0.0.0/0", "192.0.2.1", "2001:db8::1"},
		{"2001:db8::/32", "2001:db8:ffff::1", "2001:db9::"},
	} {
		prefix, ok := ParseRange(c.text)
		if !ok || !prefix.Contains(netip.MustParseAddr(c.inside)) || prefix.Contains(netip.MustParseAddr(c.outside)) {
			t.Errorf("%+v gives %s", c, prefix)
		}
	}
	for _, text := range []string{"", "10.0.0.0/33", "10.0.0/8", "10.0.0.0/", "10.0.0.0/8,11.0.0.0/8"} {
		if prefix, ok := ParseRange(text); ok {
			t.Errorf("%q gives %s", text, prefix)
		}
	}
}
