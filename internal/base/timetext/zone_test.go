package timetext

import (
	"testing"
	"time"
)

func zoneNamed(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := LoadZone(name)
	if err != nil {
		t.Fatal(name, err)
	}
	return zone
}

func TestTimesInAZone(t *testing.T) {
	for _, c := range []struct{ format, zone, text, first, second string }{
		{"auto", "UTC+8", "2024-03-01 18:00:00", "2024-03-01T10:00:00Z", ""},
		{"auto", "-03:30", "[2024,3,1,6,30]", "2024-03-01T10:00:00Z", ""},
		{"auto", "-0030", "2024-03-01T09:30", "2024-03-01T10:00:00Z", ""},
		{"auto", "Asia/Shanghai", "2024-03-01T10:00:00Z", "2024-03-01T10:00:00Z", ""},
		{"auto", "Asia/Shanghai", "1709287200", "2024-03-01T10:00:00Z", ""},
		{"auto", "Europe/Paris", "2024-03-31 02:30:00", "2024-03-31T01:30:00Z", ""}, // skipped
		{"auto", "Europe/Paris", "2024-03-31 03:00:00", "2024-03-31T01:00:00Z", ""},
		{"auto", "Europe/Paris", "2024-10-27 01:59:59", "2024-10-26T23:59:59Z", ""},
		{"auto", "Europe/Paris", "2024-10-27 02:00:00", "2024-10-27T00:00:00Z", "2024-10-27T01:00:00Z"},
		{"auto", "Europe/Paris", "2024-10-27 03:00:00", "2024-10-27T02:00:00Z", ""},
		{"auto", "America/New_York", "2024-11-03 01:30:00", "2024-11-03T05:30:00Z", "2024-11-03T06:30:00Z"},
		{"auto", "Australia/Lord_Howe", "2024-04-07 01:45:00", "2024-04-06T14:45:00Z", "2024-04-06T15:15:00Z"},
		{"%d.%m.%Y %H:%M", "Europe/Paris", "01.03.2024 11:00", "2024-03-01T10:00:00Z", ""},
		{"%d.%m.%Y %H:%M %z", "Europe/Paris", "01.03.2024 10:00 +0000", "2024-03-01T10:00:00Z", ""},
		{"%Y-%m-%dT%H:%MZ", "Europe/Paris", "2024-03-01T10:00Z", "2024-03-01T10:00:00Z", ""},
		{"%s", "Europe/Paris", "1709287200", "2024-03-01T10:00:00Z", ""},
	} {
		f, err := ParseFormat(c.format)
		r, ok := f.In(zoneNamed(t, c.zone)).Read(c.text)
		if c.second == "" {
			c.second = c.first
		}
		if err != nil || !ok || String(r.First) != c.first || String(r.Second) != c.second {
			t.Errorf("%+v gives %s and %s, %v, %v", c, String(r.First), String(r.Second), ok, err)
		}
	}
}

func TestAZoneIsNeverTheHosts(t *testing.T) {
	for _, name := range []string{
		"", "Local", "localtime", "Mars/Olympus", "../../etc/localtime", "/etc/localtime", "+25", "+08:60", "UTC+",
	} {
		if zone, err := LoadZone(name); err == nil {
			t.Errorf("%q is the zone %s", name, zone)
		}
	}
}
