package web

import (
	"net/netip"
	"strings"
)

// maxForwardedEntries bounds how many entries of a list of addresses are read.
const maxForwardedEntries = 16

// ParseAddress reads an IP address as logs have it: with any spaces, quotes, brackets, zone or port. An IPv4 address
// that is mapped into IPv6 is returned as IPv4. Of a list, such as X-Forwarded-For, it returns the first address.
func ParseAddress(text string) (netip.Addr, bool) {
	return firstAddress(text, func(netip.Addr) bool { return true })
}

// ParsePublicAddress is like ParseAddress, but prefers a list's first public address. A proxy in the visitor's own
// network puts a private address before it.
func ParsePublicAddress(text string) (netip.Addr, bool) { return firstAddress(text, isPublic) }

func isPublic(address netip.Addr) bool {
	sharedByCarriers := netip.PrefixFrom(netip.AddrFrom4([4]byte{100, 64}), 10)
	return address.IsGlobalUnicast() && !address.IsPrivate() && !sharedByCarriers.Contains(address)
}

// firstAddress returns the first address in a list that is preferred, or else the first of all.
func firstAddress(list string, isPreferred func(netip.Addr) bool) (first netip.Addr, ok bool) {
	for i := 0; list != "" && i < maxForwardedEntries; i++ {
		var entry string
		entry, list, _ = strings.Cut(list, ",")
		address, isAddress := parseEntry(entry)
		if isAddress && isPreferred(address) {
			return address, true
		}
		if !first.IsValid() {
			first = address
		}
	}
	return first, first.IsValid()
}

func parseEntry(entry string) (netip.Addr, bool) {
	entry = strings.Trim(strings.TrimSpace(entry), `"`)
	entry = strings.TrimPrefix(entry, "/") // Java prints an address after a slash

	if bracketed, ok := strings.CutPrefix(entry, "["); ok {
		entry, _, _ = strings.Cut(bracketed, "]")
	} else if dot := strings.IndexByte(entry, '.'); dot >= 0 {
		// A colon after the dots of IPv4 can only come before a port.
		if colon := strings.IndexByte(entry[dot:], ':'); colon >= 0 {
			entry = entry[:dot+colon]
		}
	}

	address, err := netip.ParseAddr(entry)
	return address.WithZone("").Unmap(), err == nil
}

// mappedPrefixBits is how many bits come before an IPv4 address that is mapped into IPv6.
const mappedPrefixBits = 96

// ParseRange reads a range of addresses in CIDR notation, or one address. A range of mapped addresses is returned as
// a range of IPv4.
func ParseRange(text string) (netip.Prefix, bool) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "/") {
		address, err := netip.ParseAddr(text)
		address = address.Unmap()
		return netip.PrefixFrom(address, address.BitLen()), err == nil
	}

	prefix, err := netip.ParsePrefix(text)
	if prefix.Addr().Is4In6() && prefix.Bits() >= mappedPrefixBits {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedPrefixBits)
	}
	return prefix, err == nil
}
