package timetext

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestTimestampsAgreeWithPackageTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 20_000 {
		micros := Earliest + Day + random.Int64N(Latest-Earliest-2*Day)
		micros -= micros % []int64{1, 10, 1000, Second, Day}[random.IntN(5)]
		want := time.UnixMicro(micros).UTC().Format(time.RFC3339Nano)
		if got := String(micros); got != want {
			t.Fatalf("%d is written %s, want %s", micros, got, want)
		}
		zone := time.FixedZone("", 60*(random.IntN(2800)-1400))
		text := time.UnixMicro(micros).In(zone).Format(time.RFC3339Nano)
		if got, ok := ParseTimestamp(text); !ok || got != micros {
			t.Fatalf("%s is read as %d, want %d", text, got, micros)
		}
	}
}

func TestAuto(t *testing.T) {
	for text, want := range map[string]string{
		"2024-02-29t10:00:00z":                          "2024-02-29T10:00:00Z",
		" 2024-03-01 10:00:00,5 -0130 ":                 "2024-03-01T11:30:00.5Z",
		"2024-03-01 10:00:00.1234569 UTC":               "2024-03-01T10:00:00.123456Z",
		"2016-12-31T23:59:60Z":                          "2017-01-01T00:00:00Z",
		"99999999999":                                   "5138-11-16T09:46:39Z",
		"100000000000":                                  "1973-03-03T09:46:40Z",
		"99999999999999":                                "5138-11-16T09:46:39.999Z",
		"100000000000000":                               "1973-03-03T09:46:40Z",
		"99999999999999999":                             "5138-11-16T09:46:39.999999Z",
		"100000000000000000":                            "1973-03-03T09:46:40Z",
		"1709287200.000001":                             "2024-03-01T10:00:00.000001Z",
		"1709287200000.5":                               "2024-03-01T10:00:00.0005Z",
		"2024-03-01T10:01Z":                             "2024-03-01T10:01:00Z",
		"2024-03-01 11:02+01:00":                        "2024-03-01T10:02:00Z",
		"2024-3-1 9:05":                                 "2024-03-01T09:05:00Z",
		"2024-03-01T11:00:01+01:00[Europe/Paris]":       "2024-03-01T10:00:01Z",
		"2024-07-01T12:00[Europe/Paris]":                "2024-07-01T10:00:00Z",
		"2024-03-01T10:00Z[Mars/Olympus][u-ca=iso8601]": "2024-03-01T10:00:00Z",
		"2024-03-01T18:00[!Asia/Shanghai]":              "2024-03-01T10:00:00Z",
		"2024/03/01 10:00:00":                           "2024-03-01T10:00:00Z",
		"2024/3/1 9:05":                                 "2024-03-01T09:05:00Z",
		"2024/03-01 10:00":                              "",
		"2024-03-01 05:00:00.000 America/New_York":      "2024-03-01T10:00:00Z",
		"2024-03-01 05:00:00.000 Mars/Olympus":          "",
		"[2024,3,1,10,0]":                               "2024-03-01T10:00:00Z",
		"[2024, 3, 1, 10, 0, 5, 250000999]":             "2024-03-01T10:00:05.25Z",
		"[2024,3,1]":                                    "",
		"[2024,3,1,10]":                                 "",
		"[2024,2,30,10,0]":                              "",
		"[2024,3,1,10,0,0,0,0]":                         "",
		"[2024,3,1,10,-1]":                              "",
		"[24,3,1,10,0]":                                 "",
		"2024-03-01T10:00[Mars/Olympus]":                "",
		"2024-03-01T10:00Z[UTC":                         "",
		"2024-03-01T10:0Z":                              "",
		"2024-03-01T10Z":                                "",
		"2024-03-01T10:00.5Z":                           "",
		"-0.5":                                          "1969-12-31T23:59:59.5Z",
		"1.7092872E9":                                   "2024-03-01T10:00:00Z",

		"":                        "",
		"yesterday":               "",
		"2023-02-29T10:00:00Z":    "",
		"2024-13-01T10:00:00Z":    "",
		"2024-00-01T10:00:00Z":    "",
		"2024-03-01T24:00:00Z":    "",
		"2024-03-01":              "",
		"2024-03-01T10:00:00.Z":   "",
		"2024-03-01T10:00:00 CET": "",
		"2024-03-01T10:00:00+25":  "",
		"01/02/2024 10:00:00":     "",
		"0000-01-01T00:00:00Z":    "",
		"1e30":                    "",
		"-99999999999":            "",
		"1.2.3":                   "",
		"NaN":                     "",
		"99999999999999999999":    "",
	} {
		var got string
		if r, ok := (Format{}).Read(text); ok {
			got = String(r.First)
		}
		if got != want {
			t.Errorf("%q is read as %q, want %q", text, got, want)
		}
	}
}

func TestPatterns(t *testing.T) {
	f, err := ParseFormat("%Y%m%d")
	if r, ok := f.ReadInt(20240301); err != nil || !ok || String(r.First) != "2024-03-01T00:00:00Z" {
		t.Errorf("got %s, %v, %v", String(r.First), ok, err)
	}
	for _, c := range []struct{ pattern, text, want string }{
		{"%Y%m%d", "20240231", ""},
		{"%Y%m%d", "20241301", ""},
		{"%Y%m%d", "20240301x", ""},
		{"%d/%b/%Y", "31/Apr/2031", ""},
		{"%m/%d/%Y", "03/01/24", ""},
		{"%d/%b/%Y %H:%M", "1/May/2031 10:31", "2031-05-01T10:31:00Z"},
		{"%F %T %Z", "2024-03-01 10:00:00 PST", ""},
		{"%F %T %Z", "2024-03-01 10:00:00 UTC", "2024-03-01T10:00:00Z"},
		{"%F %T %z %Z", "2024-03-01 10:00:00 -0800 PST", "2024-03-01T18:00:00Z"},
		{"%F %T.%f%z", "2024-03-01 10:00:00.123456730+00:00", "2024-03-01T10:00:00.123456Z"},
	} {
		var got string
		if micros, ok := parsePattern(c.text, c.pattern); ok {
			got = String(micros)
		}
		if got != c.want {
			t.Errorf("%s reads %s as %q, want %q", c.pattern, c.text, got, c.want)
		}
	}
	for _, name := range []string{"unix", "yyyy-MM-dd", "%Y-%q", "%H:%M"} {
		if _, err := ParseFormat(name); err == nil {
			t.Errorf("%q is accepted", name)
		}
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]string{
		"0":                     "0s",
		"500ms":                 "500ms",
		"1h30m":                 "1h30m",
		"7d":                    "7d",
		"1.5H":                  "1h30m",
		" 5 minutes ":           "5m",
		"1 day 2 hours":         "1d2h",
		"0.1s":                  "100ms",
		"36500d":                "36500d",
		"":                      "",
		"5":                     "",
		"-5s":                   "",
		"soon":                  "",
		"5 months":              "",
		"1h,5m":                 "",
		"36501d":                "",
		"99999999999999999999h": "",
	} {
		var got string
		if d, err := ParseDuration(text); err == nil {
			got = FormatDuration(d)
		}
		if got != want {
			t.Errorf("%q is read as %q, want %q", text, got, want)
		}
	}
}

func TestAReaderAgreesWithItsFormat(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	for _, name := range []string{"auto", "unix_ms", "%Y-%d-%mT%H:%M:%SZ"} {
		format, err := ParseFormat(name)
		if err != nil {
			t.Fatal(err)
		}
		texts := []string{
			"2026-03-01T10:00:59.821Z", "9999-12-31T23:59:60.000Z", "2026-03-01T10:00:59Z",
			"2026-03-01T10:00:60.25+01:00", "9999-12-31T23:59:60Z", "1772359200000",
			"2026-10-25T02:59:59", "2026-10-25T01:59:60", "2026-03-29 02:10:00.5",
			"2026-3-1 10:00:00Z", "2026-10-25T02:10:00[Asia/Tokyo]",
		}
		format = format.In(zoneNamed(t, "Europe/Paris"))
		reader := NewReader(format)
		read := 0
		for range 20_000 {
			text := []byte(texts[random.IntN(len(texts))])
			if random.IntN(2) == 0 {
				text[random.IntN(len(text))] = "0169:. Z\x00"[random.IntN(9)]
			}
			want, readable := format.Read(string(text))
			first, second, ok := reader.Read(string(text))
			agrees := first == want.First && second == want.Second
			if ok != readable || (ok && !agrees) {
				t.Fatalf("%s reads %q as %d, %d, %v; want %v, %v", name, text, first, second, ok, want, readable)
			}
			if ok {
				read++
			}
		}
		if read < 1000 {
			t.Errorf("%s read only %d times", name, read)
		}
	}
}
