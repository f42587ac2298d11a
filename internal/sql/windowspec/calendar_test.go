package windowspec_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

const day = 24 * time.Hour

func zoneNamed(t *testing.T, name string) *time.Location {
	zone, err := timetext.LoadZone(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func instant(t *testing.T, text string) int64 {
	parsed, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed.UnixMicro()
}

func TestTheWindowsOfAwkwardDays(t *testing.T) {
	tumble := func(width, offset time.Duration) windowspec.Fixed {
		return windowspec.Fixed{Slide: width, Width: width, Offset: offset}
	}
	months := func(count int, offset time.Duration) windowspec.Fixed {
		fixed := tumble(time.Duration(count)*windowspec.Month, offset)
		fixed.Months = true
		return fixed
	}
	fiscalYear := months(12, 0)
	fiscalYear.MonthOffset = 3 * windowspec.Month

	// The row's time and the starts are in UTC.
	for _, c := range []struct {
		zone     string
		fixed    windowspec.Fixed
		at, want string
	}{
		{"Europe/Paris", tumble(day, 0), "2024-03-31 12:00", "2024-03-30 23:00 for 23h"},
		{"Europe/Paris", tumble(day, 0), "2024-10-27 12:00", "2024-10-26 22:00 for 1d1h"},
		{"Europe/Paris", tumble(day, 5*time.Hour), "2024-03-31 03:00", "2024-03-31 03:00 for 1d"},
		{"Europe/Paris", tumble(day, 150*time.Minute), "2024-03-31 01:00", "2024-03-31 01:00 for 23h30m"},
		{"Europe/Paris", tumble(day, 150*time.Minute), "2024-10-27 01:10", "2024-10-27 00:30 for 1d1h"},
		{"Europe/Paris", tumble(7*day, 0), "2024-03-31 21:59", "2024-03-24 23:00 for 6d23h"},
		{"Europe/Paris", tumble(6*time.Hour, 0), "2024-03-31 03:00", "2024-03-30 23:00 for 5h"},
		{"Europe/Paris", tumble(time.Hour, 0), "2024-10-27 01:30", "2024-10-27 01:00 for 1h"},
		{"Europe/Paris", tumble(time.Minute, 0), "2024-10-27 01:30", "2024-10-27 01:30 for 1m"},
		{"Europe/Paris", tumble(day, 0), "2040-12-31 12:00", "2040-12-30 23:00 for 1d"},
		{"Europe/Paris", months(1, 0), "2024-02-29 23:00", "2024-02-29 23:00 for 30d23h"},
		{"Europe/Paris", months(1, -time.Hour), "2024-01-31 22:00", "2024-01-31 22:00 for 29d"},
		{"Europe/London", months(3, 0), "1965-05-01 00:00", "1965-03-31 23:00 for 91d"},
		{"UTC", fiscalYear, "2024-03-31 23:59", "2023-04-01 00:00 for 366d"},
		{"UTC", months(12, 0), "0001-01-01 00:00", "0001-01-01 00:00 for 365d"},
		{"Asia/Kolkata", tumble(time.Hour, 0), "2024-03-01 10:10", "2024-03-01 09:30 for 1h"},
		{"America/Sao_Paulo", tumble(day, 0), "2018-11-04 03:00", "2018-11-04 03:00 for 23h"},
		{"America/Sao_Paulo", tumble(day, 0), "2018-02-18 02:30", "2018-02-17 02:00 for 1d1h"},
		{"America/Havana", tumble(day, 0), "2023-11-05 05:30", "2023-11-05 04:00 for 1d1h"},
		{"Pacific/Apia", tumble(day, 0), "2011-12-30 09:59", "2011-12-29 10:00 for 1d"},
		{"Pacific/Apia", tumble(day, 0), "2011-12-30 10:00", "2011-12-30 10:00 for 1d"},
		{
			"Pacific/Apia", windowspec.Fixed{Slide: day, Width: 2 * day}, "2011-12-30 10:00",
			"2011-12-30 10:00 for 2d",
		},
		{
			"Europe/Paris", windowspec.Fixed{Slide: day, Width: 2 * day}, "2024-04-01 00:00",
			"2024-03-30 23:00 for 1d23h, 2024-03-31 22:00 for 2d",
		},
	} {
		c.fixed.Zone = zoneNamed(t, c.zone)
		var got []string
		for _, span := range windowsOf(c.fixed, instant(t, c.at)) {
			start := time.UnixMicro(span.Start).UTC().Format("2006-01-02 15:04")
			length := time.Duration(span.End-span.Start) * time.Microsecond
			got = append(got, fmt.Sprint(start, " for ", timetext.FormatDuration(length)))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("at %s, %+v gives %q, want %s", c.at, c.fixed, got, c.want)
		}
	}
}

// changes are days on which clocks have changed in each way that there is.
var changes = [][2]string{
	{"Europe/Paris", "2024-03-31"},
	{"Europe/Paris", "2024-10-27"},
	{"Europe/Paris", "1911-03-11"},
	{"America/St_Johns", "2006-10-29"},
	{"America/Havana", "2023-11-05"},
	{"Australia/Lord_Howe", "2024-04-06"},
	{"Australia/Lord_Howe", "2024-10-05"},
	{"Antarctica/Troll", "2024-03-31"},
	{"Pacific/Apia", "2011-12-30"},
	{"Pacific/Kwajalein", "1969-09-30"},
}

// The operators rely on all of this.
func TestWindowsInAnyZoneAreInOrderAndAgreeWithTheirBins(t *testing.T) {
	const hour = time.Hour
	lengths := [][2]time.Duration{
		{hour, hour}, {hour / 4, hour}, {hour, day}, {2 * hour, 2 * hour}, {2 * hour, 5 * hour}, {day, 8 * hour},
		{day, day}, {day, 3 * day}, {2 * day, 3 * day},
	}
	for _, change := range changes {
		for i, length := range lengths {
			fixed := windowspec.Fixed{Slide: length[0], Width: length[1], Zone: zoneNamed(t, change[0])}
			fixed.Offset = time.Duration(i%2) * 150 * time.Minute % fixed.Slide
			checkAround(t, fixed, instant(t, change[1]+" 00:00"))
		}
	}
}

func checkAround(t *testing.T, fixed windowspec.Fixed, middle int64) {
	grid := windowspec.NewGrid(fixed)
	longest := fixed.Longest().Microseconds()
	var spans []windowspec.Span
	for start := grid.LastStart(middle - 9*timetext.Day); start < middle+6*timetext.Day; start = grid.StartAfter(start) {
		span := windowspec.Span{Start: start, End: grid.EndOf(start)}
		isInOrder := len(spans) == 0 || (spans[len(spans)-1].Start < span.Start && spans[len(spans)-1].End < span.End)
		if !isInOrder || span.End <= span.Start || span.End-span.Start > longest {
			t.Fatalf("%+v has %v after %v", fixed, span, spans)
		}
		spans = append(spans, span)
	}

	for at := middle - timetext.Day; at < middle+2*timetext.Day; at += 30 * timetext.Minute {
		var want []windowspec.Span
		wantBin := spans[0].Start
		for _, span := range spans {
			switch {
			case span.End <= at:
				wantBin = max(wantBin, span.End)
			case span.Start <= at:
				wantBin = max(wantBin, span.Start)
				want = append(want, span)
			}
		}
		bin, _ := grid.Bin(at)
		got := windowsOf(fixed, at)
		if !slices.Equal(got, want) || bin != wantBin || (len(got) == 0 && fixed.Width >= fixed.Slide) {
			t.Fatalf("at %d, %+v gives %v and the bin %d, want %v and %d", at, fixed, got, bin, want, wantBin)
		}
	}
}
