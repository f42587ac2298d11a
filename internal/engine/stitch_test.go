package engine_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestStitch(t *testing.T) { runQueryScript(t, "testdata/stitch.txt") }

const (
	stitchedEvents   = " FROM STITCH(e, device => d, user => u, lookback => '20s') "
	stitchedSessions = "QUERY=SELECT person, count(*) AS n" + stitchedEvents + "GROUP BY person, SESSION('10s')"
)

// touchAt returns an event for STITCH. An id that is "" is none.
func touchAt(second int, device, user string) string {
	return fmt.Sprintf(`{"t":%d,"d":%q,"u":%q}`, second, device, user)
}

func requestAt(second int, device, user string) string {
	return strings.Replace(touchAt(second, device, user), "{", `{"forget":true,`, 1)
}

func (d *driver) checkSummary(want ...string) {
	d.t.Helper()
	testbed.SameLines(d.t, sorted(strings.Fields(d.summary())), sorted(want))
}

// inEachLayout runs a test in one task, with a shuffle after STITCH, and with one before it too.
func inEachLayout(t *testing.T, settings []string, test func(d *driver)) {
	forSeeds(t, 3, func(t *testing.T, random *rand.Rand) {
		test(newDriver(t, random, settings...))
		test(newTieredDriver(t, random, settings...))
		test(newStitcher(t, random, 1, settings...))
	})
}

func TestAQuietInputReleasesWaitingEventsButDoesNotOutwaitADevicesMemory(t *testing.T) {
	inEachLayout(t, []string{stitchedSessions}, func(d *driver) {
		d.random = nil // a restore would start the silence anew
		d.feed(touchAt(100, "a", "ada"), touchAt(101, "b", ""))
		for range 60 {
			d.idle(time.Second).settle()
		}
		d.checkSummary(`{"person":"user:ada","n":1}`, `{"person":"device:b","n":1}`)
		if watermark := d.state().Watermark(); watermark > 122e6 {
			d.t.Errorf("the clock has taken the watermark to %d µs", watermark)
		}

		d.results = nil
		d.feed(touchAt(102, "b", ""), touchAt(5000, "a", "")).flush()
		d.checkSummary("2:late_after_idle", `{"person":"user:ada","n":1}`)
	})
}

func TestErasingAUserErasesThemFromEveryDeviceAndCheckpoint(t *testing.T) {
	inEachLayout(t, []string{stitchedSessions, "FORGET_WHEN=forget"}, func(d *driver) {
		for device := range 8 {
			d.feed(touchAt(100, fmt.Sprint("d", device), "secret"), touchAt(102, fmt.Sprint("d", device), ""))
		}
		d.feed(touchAt(102, "other", "bob"), touchAt(103, "gone", ""))
		d.feed(requestAt(104, "", "secret"), requestAt(104, "gone", ""))
		d.feed(touchAt(103, "d1", "secret"), touchAt(90, "d2", "secret"), touchAt(105, "d1", ""))

		d.checkpointAll()
		for _, partition := range d.layout.Stateful() {
			d.beginBase(partition)
			d.checkpoint(partition, math.MaxInt32)
			stored := slices.Concat(d.stores[partition].chain...)
			if bytes.Contains(stored, []byte("secret")) || bytes.Contains(stored, []byte("gone")) {
				d.t.Errorf("a base of %v has an erased id", partition)
			}
		}
		d.flush().checkSummary(`{"person":"user:bob","n":1}`, `{"person":"device:d1","n":1}`)
	})
}

func TestAnErasedUsersLoginEndsAnothersTimeOnADeviceWhicheverComesFirst(t *testing.T) {
	login := touchAt(102, "kiosk", "ada")
	request := requestAt(103, "", "ada")
	for first, order := range map[string][]string{"login": {login, request}, "request": {request, login}} {
		t.Run(first, func(t *testing.T) {
			inEachLayout(t, []string{stitchedSessions, "FORGET_WHEN=forget", "WATERMARK_DELAY=5s"}, func(d *driver) {
				d.feed(touchAt(100, "kiosk", "bob")).feed(order...).feed(touchAt(104, "kiosk", ""))
				d.flush().checkSummary(`{"person":"user:bob","n":1}`, `{"person":"device:kiosk","n":1}`)
			})
		})
	}
}

func TestALaterCopyOfAnErasureSparesTheUsersNextVisit(t *testing.T) {
	for _, key := range []string{"person", "person_user", "person, d"} {
		query := "QUERY=SELECT count(*) AS n" + stitchedEvents + "GROUP BY " + key + ", SESSION('10s')"
		for seed := range uint64(4) {
			d := newStitcher(t, seeded(seed), 1, query, "FORGET_WHEN=forget")
			for device := range 6 {
				d.produce(touchAt(100+device%2, fmt.Sprint("d", device), "ada"))
			}
			d.produce(requestAt(101, "", "ada"), touchAt(102, "d0", "ada"), touchAt(103, "d0", "ada"))
			d.flush().checkSummary(`{"n":2}`)
		}
	}
}

func TestAnErasureTakesAPersonsRowsFromWindowFunctionsThatWaitOutLateness(t *testing.T) {
	query := "QUERY=SELECT person, count(*) OVER (PARTITION BY TUMBLE('1m')) AS n" + stitchedEvents
	d := newDriver(t, nil, query, "FORGET_WHEN=forget", "ALLOWED_LATENESS=10s")
	d.feed(touchAt(100, "a", "ada"), touchAt(100, "b", "bob"), requestAt(101, "a", "ada")).flush()
	d.checkSummary(`{"person":"user:bob","n":1}`)
}

func TestAShuffleJoinsADevicesEventsFromSeveralPartitions(t *testing.T) {
	d := newDirect(t, seeded(1), 2, "QUERY=SELECT t, person"+stitchedEvents)
	d.feedTo(0, touchAt(50, "a", "old"), touchAt(100, "b", ""), touchAt(110, "", "x"))
	d.feedTo(1, touchAt(60, "a", "new"), touchAt(102, "b", "bob"), touchAt(110, "", "x"))
	d.results = nil
	d.rescale(3).feedTo(0, touchAt(120, "a", "")).flush()
	d.checkSummary(`{"t":100,"person":"user:bob"}`, `{"t":120,"person":"user:new"}`)
}

func TestEventsWithNoDeviceSpreadOverTheShuffle(t *testing.T) {
	d := newStitcher(t, nil, 1, stitchedSessions)
	d.produce(manyLines(50, func(i int) string { return touchAt(100, "", fmt.Sprint("u", i)) })...).runSources()
	for _, receiver := range d.layout.Shuffles[0].Receivers {
		if d.stores[receiver].end == 0 {
			t.Errorf("%v got no event", receiver)
		}
	}
}

func TestALookupShowsADevicesUserAndItsWaitingEvents(t *testing.T) {
	d := newDriver(t, nil, stitchedSessions).feed(touchAt(100, "a", "ada"), touchAt(103, "a", ""))
	var got []string
	for _, held := range d.state().Inspect("device:a") {
		got = append(got, fmt.Sprint(held.Stage, " ", held.Status, " ", string(held.Object)))
	}
	testbed.SameLines(t, got, []string{
		`1 remembered {"_key":"device:a","person":"user:ada","person_user":"ada","identified_at":"1970-01-01T00:01:40Z"}`,
		`1 waiting {"_key":"device:a","rows":1}`,
	})
}

func TestStitchStoresWhatHasChangedAndGivesExpiredDevicesBack(t *testing.T) {
	d := newDriver(t, nil, "QUERY=SELECT person FROM STITCH(e, device => d, user => u, remember => '1h')")
	d.feed(manyLines(8000, func(i int) string { return touchAt(100, fmt.Sprint("d", i), "ada") })...)
	d.feed(touchAt(110, "", "ada"))
	peak := d.state().Bytes()
	whole := d.changedBytes()
	if delta := d.feed(touchAt(111, "d1", "bob"), touchAt(120, "d2", "")).changedBytes(); delta > whole/1000 {
		t.Errorf("two events changed %d of %d bytes", delta, whole)
	}

	d.feed(touchAt(10_000, "", "ada")).changedBytes()
	spare := d.state().SpareBytes()
	if !d.state().Compact() || d.state().Size().Keys != 0 || d.state().Bytes() > peak/20 || spare < peak/2 {
		t.Errorf("of %d bytes, %d were spare, and %d are left for %+v", peak, spare, d.state().Bytes(), d.state().Size())
	}
}

func TestADeviceAtItsLimitStopsWaitingAndLosesNothing(t *testing.T) {
	events := manyLines(10, func(second int) string { return touchAt(second, "bot", "") })
	const eighthOfLimit = "lpad(d, 8388608, 'x')"
	settings := []string{"QUERY=SELECT count(" + eighthOfLimit + ") AS n" + stitchedEvents, "WATERMARK_DELAY=0s"}
	d := newDriver(t, nil, settings...).feed(events...).publish()
	d.checkSummary(`{"n":2}`)
	testbed.Mentions(t, fmt.Sprint(d.warned), `8:crowded_device "device:bot"`)

	stuck := newDriver(t, nil, with(settings, "WATERMARK_DELAY=1h")...).feed(events[:9]...).publish()
	stuck.checkSummary(`{"n":1}`)
	stuck.flush().checkSummary(`{"n":1}`, `{"n":9}`)
}

func TestALogoutCountsOnADeviceAtItsLimit(t *testing.T) {
	query := "QUERY=SELECT count(lpad(d, 8388608, 'x')) AS n " +
		"FROM STITCH(e, device => d, user => u, reset_when => t = 9) WHERE person_user IS NULL"
	d := newDriver(t, nil, query, "WATERMARK_DELAY=1h").feed(touchAt(0, "bot", "ada"))
	d.feed(manyLines(9, func(i int) string { return touchAt(1+i, "bot", "") })...)
	d.feed(touchAt(9000, "", "bob"), touchAt(9001, "bot", "")).flush()
	d.checkSummary(`{"n":2}`) // the logout, which could not wait, and the event after it
}
