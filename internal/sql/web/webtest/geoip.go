// Package webtest writes GeoIP databases for tests.
package webtest

import (
	"bytes"
	"net"
	"testing"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"
)

// Database returns the content of a MaxMind-format file that has a record for each range of addresses.
func Database(t testing.TB, databaseType string, records map[string]mmdbtype.Map) []byte {
	t.Helper()
	tree, err := mmdbwriter.New(mmdbwriter.Options{DatabaseType: databaseType, IncludeReservedNetworks: true})
	if err != nil {
		t.Fatal(err)
	}
	for cidr, record := range records {
		_, network, err := net.ParseCIDR(cidr)
		if err != nil {
			t.Fatal(err)
		}
		if err := tree.Insert(network, record); err != nil {
			t.Fatal(err)
		}
	}

	var content bytes.Buffer
	if _, err := tree.WriteTo(&content); err != nil {
		t.Fatal(err)
	}
	return content.Bytes()
}

// Country returns a record of a Country database.
func Country(code string) mmdbtype.Map {
	return mmdbtype.Map{"country": mmdbtype.Map{"iso_code": mmdbtype.String(code)}}
}

// City returns a record of a City database.
func City(country, region, city, timeZone string) mmdbtype.Map {
	named := func(name string) mmdbtype.Map {
		return mmdbtype.Map{"names": mmdbtype.Map{"en": mmdbtype.String(name), "de": mmdbtype.String("anders")}}
	}
	record := Country(country)
	record["subdivisions"] = mmdbtype.Slice{named(region), named("a smaller subdivision")}
	record["city"] = named(city)
	record["location"] = mmdbtype.Map{"time_zone": mmdbtype.String(timeZone), "latitude": mmdbtype.Float64(51.5)}
	return record
}
