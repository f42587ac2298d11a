package web

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"
	"unicode/utf8"

	"github.com/oschwald/maxminddb-golang/v2"
)

// Place is where an IP address is. A part that the database lacks is empty.
type Place struct {
	Country  string // the code of ISO 3166-1, such as GB
	Region   string // the English name of the largest subdivision, such as England
	City     string // the English name
	TimeZone string // the IANA name, such as Europe/London
}

// GeoIP finds places in a MaxMind-format database. The zero GeoIP knows no address. It is safe for concurrent use.
type GeoIP struct{ current atomic.Pointer[geoDatabase] }

// geoDatabase is one version of the database. It never changes.
type geoDatabase struct {
	reader *maxminddb.Reader
	places map[uintptr]*Place // by the offset of each record
}

// Locate returns the place of an address, and whether the database has one.
func (g *GeoIP) Locate(address netip.Addr) (Place, bool) {
	database := g.current.Load()
	if database == nil {
		return Place{}, false
	}
	record := database.reader.Lookup(address)
	if !record.Found() {
		return Place{}, false
	}
	place := database.places[record.Offset()]
	if place == nil {
		return Place{}, false
	}
	return *place, true
}

// Load replaces the database with a file's content, which the caller must never change afterwards. It reads every
// record first, so that no lookup can meet a damaged one. After an error the earlier database stays in use.
func (g *GeoIP) Load(content []byte) error {
	if err := checkUnpacked(content); err != nil {
		return err
	}
	reader, err := maxminddb.OpenBytes(content)
	if err != nil {
		return fmt.Errorf("it is not a MaxMind-format database (.mmdb), or it is cut short: %w", err)
	}

	places, err := readPlaces(reader)
	if err != nil {
		return fmt.Errorf("it is damaged, or is not laid out as a City or Country database (its type is %.60q): %w",
			reader.Metadata.DatabaseType, err)
	}
	if len(places) == 0 {
		return fmt.Errorf("it holds no places (its type is %.60q); use a City or Country database",
			reader.Metadata.DatabaseType)
	}
	g.current.Store(&geoDatabase{reader: reader, places: places})
	return nil
}

// checkUnpacked refuses the archives in which databases are downloaded.
func checkUnpacked(content []byte) error {
	for _, archive := range []struct {
		name, magic string
		offset      int
	}{
		{"gzip", "\x1f\x8b\x08", 0},
		{"zip", "PK\x03\x04", 0},
		{"zstd", "\x28\xb5\x2f\xfd", 0},
		{"xz", "\xfd7zXZ", 0},
		{"bzip2", "BZh", 0},
		{"tar", "ustar", 257},
	} {
		if bytes.HasPrefix(content[min(archive.offset, len(content)):], []byte(archive.magic)) {
			return fmt.Errorf("it is a %s archive; unpack it, and name the .mmdb file inside", archive.name)
		}
	}
	return nil
}

// maxNetworksPerNode bounds the walk through a damaged search tree, whose nodes could lead to each other without
// end. A sound tree has about one network for each node, and a few if it shares equal subtrees.
const maxNetworksPerNode = 64

// readPlaces returns the place of each record that has one, by the record's offset.
func readPlaces(reader *maxminddb.Reader) (map[uintptr]*Place, error) {
	places := map[uintptr]*Place{}
	distinct := map[Place]*Place{{}: nil}
	networks := uint(0)

	for network := range reader.Networks(maxminddb.IncludeNetworksWithoutData()) {
		networks++
		if err := network.Err(); err != nil {
			return nil, err
		}
		if networks > maxNetworksPerNode*(reader.Metadata.NodeCount+1) {
			return nil, errors.New("the search tree leads back into itself")
		}
		if _, isRead := places[network.Offset()]; isRead || !network.Found() {
			continue
		}

		place, err := decodePlace(network)
		if err != nil {
			return nil, err
		}
		if _, isKnown := distinct[place]; !isKnown {
			distinct[place] = &place
		}
		places[network.Offset()] = distinct[place]
	}

	if len(distinct) == 1 {
		return nil, nil
	}
	return places, nil
}

// geoName is the part of a record that names a city or a subdivision.
type geoName struct {
	Names struct {
		English string `maxminddb:"en"`
	} `maxminddb:"names"`
}

// geoRecord is what a Place needs of a record.
type geoRecord struct {
	Country struct {
		Code string `maxminddb:"iso_code"`
	} `maxminddb:"country"`
	Subdivisions []geoName `maxminddb:"subdivisions"` // from the largest to the smallest
	City         geoName   `maxminddb:"city"`
	Location     struct {
		TimeZone string `maxminddb:"time_zone"`
	} `maxminddb:"location"`
}

func decodePlace(network maxminddb.Result) (Place, error) {
	var record geoRecord
	if err := network.Decode(&record); err != nil {
		return Place{}, err
	}

	place := Place{
		Country:  record.Country.Code,
		City:     record.City.Names.English,
		TimeZone: record.Location.TimeZone,
	}
	if len(record.Subdivisions) > 0 {
		place.Region = record.Subdivisions[0].Names.English
	}
	for _, text := range []string{place.Country, place.Region, place.City, place.TimeZone} {
		if !utf8.ValidString(text) {
			return Place{}, errors.New("a name is not UTF-8")
		}
	}
	return place, nil
}
