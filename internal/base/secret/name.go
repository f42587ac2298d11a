package secret

import (
	"cmp"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

// keywords holds the names that RFC 2253 gives to attributes, by object identifier.
var keywords = map[string]string{
	"2.5.4.3":                    "CN",
	"2.5.4.6":                    "C",
	"2.5.4.7":                    "L",
	"2.5.4.8":                    "ST",
	"2.5.4.9":                    "STREET",
	"2.5.4.10":                   "O",
	"2.5.4.11":                   "OU",
	"0.9.2342.19200300.100.1.1":  "UID",
	"0.9.2342.19200300.100.1.25": "DC",
}

// attributeSET is one part of a distinguished name. The suffix makes encoding/asn1 read it as a SET.
type attributeSET []struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// javaName spells a distinguished name as Java's X500Principal does, since an ACL must match the name letter for
// letter. Go has other keywords, and encodes the values of the remaining attributes anew.
func javaName(der []byte) string {
	var sets []attributeSET
	if _, err := asn1.Unmarshal(der, &sets); err != nil {
		return ""
	}

	var parts []string
	for _, set := range slices.Backward(sets) {
		var attributes []string
		for _, attribute := range set {
			attributes = append(attributes, javaAttribute(attribute.Type, attribute.Value.FullBytes))
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ",")
}

// javaAttribute writes the value in hexadecimal unless the attribute has a keyword and its value is text.
func javaAttribute(id asn1.ObjectIdentifier, der []byte) string {
	var text string
	keyword := keywords[id.String()]
	if _, err := asn1.Unmarshal(der, &text); err != nil || keyword == "" {
		return fmt.Sprintf("%s=#%x", cmp.Or(keyword, id.String()), der)
	}

	// Go escapes what the RFC asks for. Java also escapes every = and #.
	escaped := strings.TrimPrefix(pkix.Name{CommonName: text}.String(), "CN=")
	if strings.HasPrefix(text, "#") {
		escaped = escaped[1:] // Go has escaped a leading #, which must not be escaped twice
	}
	return keyword + "=" + strings.NewReplacer("=", `\=`, "#", `\#`).Replace(escaped)
}
