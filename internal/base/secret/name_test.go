package secret

import (
	"encoding/hex"
	"testing"
)

// The spellings are what X500Principal.getName of OpenJDK 17 returns.
func TestNamesAreSpelledAsABrokerSpellsThem(t *testing.T) {
	for _, c := range []struct{ want, encoded string }{
		{
			`CN=svc,DC=shop,DC=com`,
			"303931133011060a0992268993f22c6401191603636f6d31143012060a0992268993f22c640119160473686f70310c30" +
				"0a06035504031303737663",
		},
		{
			`1.2.840.113549.1.9.1=#16056140622e63,CN=svc,2.5.4.5=#13023132`,
			"3031310b3009060355040513023132310c300a060355040313037376633114301206092a864886f70d01090116056140" +
				"622e63",
		},
		{
			`CN=a+UID=u1,OU=x,O=Shop\, Inc.,STREET=s,L=l,ST=st,C=DE`,
			"3071310b3009060355040613024445310b3009060355040813027374310a3008060355040713016c310a300806035504" +
				"0913017331133011060355040a130a53686f702c20496e632e310a3008060355040b130178311c300806035504031301" +
				"613010060a0992268993f22c64010113027531",
		},
		{
			`CN=\#a\=b\#c\+d\;\<\>\"\\`,
			"30183116301406035504030c0d23613d6223632b643b3c3e225c",
		},
		{
			`CN=\ Zoë\ `,
			"3011310f300d06035504030c06205a6fc3ab20",
		},
	} {
		der, err := hex.DecodeString(c.encoded)
		if got := javaName(der); err != nil || got != c.want {
			t.Errorf("%s (%v), want %s", got, err, c.want)
		}
	}
}
