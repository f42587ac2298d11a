package config_test

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/format"
)

func TestTableFormatsNameEachTopicsFormats(t *testing.T) {
	cfg := mustLoad(t, "TABLE_FORMATS= plans = AVRO / long, shop.Users=json,", "GEOIP_FILE=city.mmdb")

	equal(t, "TABLE_FORMATS", cfg.TableFormats, map[string]config.TableFormat{
		"plans":      {Value: format.Avro, Key: format.LongKey},
		"shop.Users": {Value: format.JSON},
	})
	equal(t, "GEOIP_FILE", cfg.GeoIPFile, "city.mmdb")
}

func TestWrongTableFormatsAreExplained(t *testing.T) {
	for setting, want := range map[string]string{
		"avro":                  "such as plans=avro",
		"plans=":                "such as plans=avro",
		"=avro":                 "such as plans=avro",
		"plans=avor":            "did you mean avro",
		"plans=long":            "use one of json",
		"plans=json/lnog":       "did you mean long",
		"plans=json,plans=avro": "another format too",
	} {
		if got := mistakes(t, "TABLE_FORMATS="+setting); !strings.Contains(got, want) {
			t.Errorf("%s gave %q, which lacks %q", setting, got, want)
		}
	}
}
