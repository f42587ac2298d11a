package web

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/maxmind/mmdbwriter/mmdbtype"

	"github.com/sessionizer/sessionizer/internal/sql/web/webtest"
)

var (
	london = Place{Country: "GB", Region: "England", City: "London", TimeZone: "Europe/London"}
	osaka  = Place{Country: "JP", Region: "Ōsaka", City: "Osaka", TimeZone: "Asia/Tokyo"}
)

func cityDatabase(t testing.TB) []byte {
	return webtest.Database(t, "GeoLite2-City", map[string]mmdbtype.Map{
		"192.0.2.0/24":    webtest.City(london.Country, london.Region, london.City, london.TimeZone),
		"2001:db8::/32":   webtest.City(osaka.Country, osaka.Region, osaka.City, osaka.TimeZone),
		"198.51.100.0/24": {"registered_country": mmdbtype.Map{"iso_code": mmdbtype.String("US")}},
	})
}

func checkPlace(t *testing.T, database *GeoIP, text string, want Place) {
	t.Helper()
	address, _ := ParsePublicAddress(text)
	if got, ok := database.Locate(address); got != want || ok != (want != Place{}) {
		t.Errorf("%s gives %+v and %v, want %+v", text, got, ok, want)
	}
}

func mustLoad(t *testing.T, database *GeoIP, content []byte) {
	t.Helper()
	if err := database.Load(content); err != nil {
		t.Fatal(err)
	}
}

func TestPlacesComeFromTheLatestDatabase(t *testing.T) {
	var database GeoIP
	checkPlace(t, &database, "192.0.2.1", Place{})

	mustLoad(t, &database, cityDatabase(t))
	checkPlace(t, &database, "192.0.2.1", london)
	checkPlace(t, &database, "::ffff:192.0.2.1", london)
	checkPlace(t, &database, "10.0.0.1, [2001:db8::1]:443", osaka)
	checkPlace(t, &database, "198.51.100.1", Place{})
	checkPlace(t, &database, "10.0.0.1", Place{})

	countries := map[string]mmdbtype.Map{"192.0.2.0/24": webtest.Country("FR")}
	mustLoad(t, &database, webtest.Database(t, "DBIP-Country-Lite", countries))
	checkPlace(t, &database, "192.0.2.1", Place{Country: "FR"})
	checkPlace(t, &database, "2001:db8::1", Place{})
}

func TestAWrongFileIsRefusedAndTheLastGoodOneStays(t *testing.T) {
	good := cityDatabase(t)
	var database GeoIP
	mustLoad(t, &database, good)

	var zipped, archived bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, zipErr := zipper.Write(good)
	archiver := tar.NewWriter(&archived)
	headerErr := archiver.WriteHeader(&tar.Header{Name: "city.mmdb", Size: int64(len(good))})
	_, tarErr := archiver.Write(good)
	if err := errors.Join(zipErr, headerErr, tarErr, zipper.Close(), archiver.Close()); err != nil {
		t.Fatal(err)
	}

	withRecord := func(databaseType string, record mmdbtype.Map) []byte {
		return webtest.Database(t, databaseType, map[string]mmdbtype.Map{"192.0.2.0/24": record})
	}
	for _, c := range []struct {
		content []byte
		want    string
	}{
		{nil, "not a MaxMind-format database"},
		{[]byte("network,geoname_id\n"), "not a MaxMind-format database"},
		{good[:len(good)/2], "cut short"},
		{zipped.Bytes(), "gzip archive"},
		{archived.Bytes(), "tar archive"},
		{append(bytes.Repeat([]byte{0xff}, 64), good[64:]...), "damaged"},
		{append(make([]byte, 64), good[64:]...), "damaged"},
		{bytes.Replace(good, []byte("England"), []byte("Engl\xffnd"), 1), "damaged"},
		{withRecord("GeoLite2-ASN", mmdbtype.Map{"asn": mmdbtype.Uint32(1)}), `no places (its type is "GeoLite2-ASN")`},
		{withRecord("flat", mmdbtype.Map{"country": mmdbtype.String("GB")}), "not laid out as a City or Country"},
	} {
		if err := database.Load(c.content); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("the error is %v, want %q", err, c.want)
		}
		checkPlace(t, &database, "192.0.2.1", london)
	}
}

func FuzzGeoIPLoadsOrRefuses(f *testing.F) {
	f.Add(cityDatabase(f))
	f.Fuzz(func(t *testing.T, content []byte) {
		var database GeoIP
		err := database.Load(content)
		for _, text := range []string{"192.0.2.1", "2001:db8::1", "::"} {
			if place, ok := database.Locate(netip.MustParseAddr(text)); ok && (err != nil || place == Place{}) {
				t.Errorf("%s gives %+v, after the error %v", text, place, err)
			}
		}
	})
}
