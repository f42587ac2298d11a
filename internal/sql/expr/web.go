package expr

import (
	"fmt"
	"net/netip"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/web"
)

// GeoIP is the name of the function that needs a database. See WithGeoIP.
const GeoIP = "geoip"

// The types of the objects. Each kernel below appends its members in the order of its type.
var (
	textMember = &format.Type{Kind: value.KindString}

	agentObject = &format.Type{Kind: value.KindJSON, Members: []format.Member{
		{Name: "browser", Type: textMember},
		{Name: "os", Type: textMember},
		{Name: "device", Type: textMember},
		{Name: "bot", Type: &format.Type{Kind: value.KindBool}},
	}}
	trafficObject = &format.Type{Kind: value.KindJSON, Members: []format.Member{
		{Name: "source", Type: textMember},
		{Name: "medium", Type: textMember},
		{Name: "campaign", Type: textMember},
		{Name: "channel", Type: textMember},
	}}
	placeObject = &format.Type{Kind: value.KindJSON, Members: []format.Member{
		{Name: "country", Type: textMember},
		{Name: "region", Type: textMember},
		{Name: "city", Type: textMember},
		{Name: "time_zone", Type: textMember},
	}}
)

func agentType([]*Expr) *format.Type   { return agentObject }
func trafficType([]*Expr) *format.Type { return trafficObject }
func placeType([]*Expr) *format.Type   { return placeObject }

// textOrEmpty returns an argument as UTF-8, or "" for NULL. A binary header is read as text with some bytes lost.
func textOrEmpty(v value.Value) string {
	switch {
	case v.IsNull():
		return ""
	case v.IsBinary():
		return value.FromUTF8(v.Raw().Text).Text
	}
	return v.String()
}

func newAgentReader() objectKernel {
	var cache web.AgentCache
	return func(object packedObject, args []value.Value) packedObject {
		agent, ok := cache.Parse(textOrEmpty(args[0]))
		if !ok {
			return object
		}
		return object.text(agent.Browser).text(agent.OS).text(agent.Device).boolean(agent.Bot)
	}
}

func newTrafficReader() objectKernel {
	return func(object packedObject, args []value.Value) packedObject {
		traffic := web.TrafficOf(textOrEmpty(args[0]), textOrEmpty(args[1]))
		return object.text(traffic.Source).text(traffic.Medium).text(traffic.Campaign).text(traffic.Channel)
	}
}

// locating implements geoip on a database.
func locating(database *web.GeoIP) implementation {
	locate := func(object packedObject, args []value.Value) packedObject {
		address, ok := web.ParsePublicAddress(textOrEmpty(args[0]))
		if !ok {
			return object
		}
		place, ok := database.Locate(address)
		if !ok {
			return object
		}
		return object.text(place.Country).text(place.Region).text(place.City).text(place.TimeZone)
	}
	return packing(func() objectKernel { return locate })
}

// WithGeoIP returns a copy of a call of geoip that looks addresses up in a database. The database is not part of the
// spelling, and may be loaded later. A call that has none knows no address.
func (e *Expr) WithGeoIP(database *web.GeoIP) *Expr {
	c := *e.call
	c.newBatch = locating(database).newBatch
	located := *e
	located.call = &c
	return &located
}

// prepareInRange returns the kernel of ip_in_range. It reads a constant range once, and refuses a wrong one.
func prepareInRange(s *site) (kernel, error) {
	rangeOf := func(v value.Value) (netip.Prefix, bool) { return web.ParseRange(v.String()) }
	if constant, _ := s.args[1].Value(); !constant.IsNull() {
		prefix, ok := rangeOf(constant)
		if !ok {
			return nil, badArgument(1, fmt.Sprintf(
				"%s is no range of IP addresses, such as '10.0.0.0/8' or '2001:db8::/32'", record.Excerpt(constant)))
		}
		rangeOf = func(value.Value) (netip.Prefix, bool) { return prefix, true }
	}

	return func(_ *[]byte, args []value.Value) value.Value {
		address, isAddress := web.ParseAddress(args[0].String())
		prefix, isRange := rangeOf(args[1])
		if !isAddress || !isRange {
			return value.Null
		}
		return value.Bool(prefix.Contains(address))
	}, nil
}

// explainAddress explains a function that takes an address, and perhaps a range. An address that a database lacks is
// no Loss.
func explainAddress(_ *site, args []value.Value) (record.Concern, value.Value) {
	if _, ok := web.ParseAddress(args[0].String()); !ok {
		return record.NotAnAddress, args[0]
	}
	if len(args) > 1 {
		return record.NotAnAddress, args[1]
	}
	return "", value.Null
}
