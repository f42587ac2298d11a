package status

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// servedPage returns a Page whose main loop has one open window for each of some keys.
func servedPage(t *testing.T, open ...string) *Page {
	b := NewPage(Pipeline{ShowsSessions: true}, time.Second, noon)
	go func() {
		for {
			select {
			case listing := <-b.Listings():
				for _, key := range open {
					listing.Offer(key)
					listing.Add(key, []engine.KeyState{{Object: []byte(`{"n":1}`)}})
				}
				listing.Done(0)
			case lookup := <-b.Lookups():
				lookup.Done(1, 0)
			case <-t.Context().Done():
				return
			}
		}
	}()
	return b
}

// lanes describes each lane as its key, its open windows and its results.
func lanes(t *testing.T, b *Page, more int, keys ...string) string {
	var ids []KeyID
	for _, key := range keys {
		ids = append(ids, idOf(key))
	}
	timeline, err := b.timeline(t.Context(), ids, more)
	testbed.Must(t, err)

	var all []string
	for _, lane := range timeline.Lanes {
		all = append(all, fmt.Sprintf("%s:%d:%d", lane.Key, len(lane.Open), len(lane.Results)))
	}
	return strings.Join(all, " ")
}

// crowd is enough results to displace all the recent ones.
func crowd() []*format.Results {
	return slices.Repeat([]*format.Results{stamped("crowd", format.Stamp{})}, maxRecentResults)
}

func TestTheTimelineMixesKeysWithResultsAndKeysWithOpenWindows(t *testing.T) {
	b := servedPage(t, "x", "c", "y")
	commit(b, result("a", 1, ""), result("b", 2, ""), result("c", 3, ""))
	for more, want := range map[int]string{
		0:  "",
		2:  "c:1:1 x:1:0",
		4:  "c:1:1 b:0:1 x:1:0 y:1:0",
		12: "c:1:1 b:0:1 a:0:1 x:1:0 y:1:0",
	} {
		if got := lanes(t, b, more); got != want {
			t.Errorf("%d lanes are %s", more, got)
		}
	}
	if got := lanes(t, b, 1, "y", "nobody", "a"); got != "y:1:0 a:0:1 x:1:0" {
		t.Errorf("the lanes are %s", got)
	}
	for _, query := range []string{"", "more=-1", "more=1000", "more=1" + strings.Repeat("&id=1", 1000)} {
		if got := request(t, b, http.MethodGet, "/status/timeline?"+query); got.Code != http.StatusBadRequest {
			t.Errorf("%.20s gives %d", query, got.Code)
		}
	}
}

func TestAFollowedKeyKeepsItsResultsUntilItIsErased(t *testing.T) {
	b := servedPage(t)
	commit(b, result("ada", 1, ""), result("bob", 2, "early"))
	lanes(t, b, 2)
	commit(b, append([]*format.Results{result("ada", 3, ""), result("bob", 2, "on_time")}, crowd()...)...)
	if got := lanes(t, b, 0, "ada", "bob"); got != "ada:0:2 bob:0:1" {
		t.Fatalf("the lanes are %s", got)
	}

	var stats CommitStats
	for _, r := range append([]*format.Results{result("ada", 4, "")}, crowd()...) {
		stats.Result(r, 0, b.FollowedKeys())
	}
	stats.Erase([]string{"ada"})
	commitStats(b, &stats)
	found, err := b.lookUp(t.Context(), "ada")
	testbed.Must(t, err)
	if got := lanes(t, b, 0, "ada", "bob"); got != "bob:0:1" || len(found.Results) > 0 {
		t.Errorf("after the erasure the lanes are %s, and a lookup gives %v", got, found.Results)
	}
}

func TestFewKeysAreFollowedAndOnlyWhileSomebodyLooks(t *testing.T) {
	b := servedPage(t)
	for i := range 2 * maxFollowedKeys {
		_, err := b.lookUp(t.Context(), fmt.Sprint(i))
		testbed.Must(t, err)
	}
	if followed := len(b.FollowedKeys()); followed != maxFollowedKeys {
		t.Errorf("%d keys are followed", followed)
	}

	later := time.Now().Add(2 * followFor)
	b.Committed(Commit{Frozen: later, Done: later, Stats: new(CommitStats)})
	if followed := len(b.FollowedKeys()); followed != 0 {
		t.Errorf("%d keys are still followed", followed)
	}
}

func TestALongKeyIsFound(t *testing.T) {
	for _, length := range []int{maxShownKeyBytes, maxKeptKeyBytes} {
		start := strings.Repeat("k", length)
		b := servedPage(t)
		commit(b, result(start+"1", 1, ""), result(start+"2", 2, ""), result(start+"2", 3, ""))
		found, err := b.lookUp(t.Context(), start+"1")
		if err != nil || len(found.Results) != 1 {
			t.Errorf("a key of over %d bytes has %d results: %v", length, len(found.Results), err)
		}

		byID := request(t, b, http.MethodGet, fmt.Sprintf("/status/key?id=%x", uint64(idOf(start+"2"))))
		if isFound := strings.Contains(byID.Body.String(), start+`2"`); isFound != (length < maxKeptKeyBytes) {
			t.Errorf("the id of a key of over %d bytes gives %d", length, byID.Code)
		}
	}
}
