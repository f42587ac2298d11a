//go:build unix

package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/testbed/browser"
)

// visitedPage is the page of a service that has sessions with a gap of a minute, in which only events move time.
type visitedPage struct {
	*browser.Page
	bed     *testbed.Bed
	service *child
}

var visitedSettings = []string{
	"KEY=u", "GAP=1m", "TIME=t", "TIME_FORMAT=unix_s", "WATERMARK_DELAY=0", "IDLE_TIMEOUT=0", "SHUFFLE=never",
	"FORGET_WHEN=forget", "STATUS_SESSIONS=true",
}

func openVisitedPage(t *testing.T, settings ...string) *visitedPage {
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	service := spawn(t, b.Environ(slices.Concat(visitedSettings, settings)...), "run")
	page := browser.Open(t, "http://"+service.httpAddr()+"/")

	// The other parts change their height at any time, which would move a row from under a click that is on its way.
	page.Await("#sessions", "Sessions")
	browser.Eval[bool](page, `document.querySelectorAll("header, #notice, main > :not(#sessions)")
		.forEach((e) => { e.style.display = "none" }), true`)
	return &visitedPage{Page: page, bed: b, service: service}
}

// send produces an event for each user, at a minute after some hour.
func (p *visitedPage) send(minute int, members string, users ...string) {
	var records []*kgo.Record
	for _, user := range users {
		records = append(records, kgo.StringRecord(fmt.Sprintf(`{"u":%q,"t":%d%s}`, user, 1_700_002_800+60*minute, members)))
	}
	p.bed.Produce(records...)
}

func (p *visitedPage) keys() []string {
	return browser.Eval[[]string](p.Page, `[...document.querySelectorAll(".lane button")].map((e) => e.textContent)`)
}

func laneOf(key string) string { return fmt.Sprintf(".lane:has(button[title^=%q])", key) }

func numbered(prefix string, count int) (users []string) {
	for i := range count {
		users = append(users, fmt.Sprintf("%s%03d", prefix, i))
	}
	return users
}

func TestThePageFollowsAKeyFromItsFirstEventToItsErasure(t *testing.T) {
	t.Parallel()
	page := openVisitedPage(t)
	long := strings.Repeat("x", 2000)
	page.send(0, "", "ada", "ada", long+"1")
	page.Await(laneOf("ada"), "ada")
	page.Await(laneOf("xxx"), "xxx")

	// A bar shows its columns to the keyboard, and to a finger.
	page.Click(laneOf("ada") + " button")
	page.Press(browser.Tab)
	page.Await("#panel", "still open")
	page.Await("#panel", "u\nada\nevents\n2\n")
	page.Press(browser.Return, browser.Escape)
	page.AwaitTrue(`document.querySelector("#details").hidden && document.activeElement.matches("rect")`)
	page.Resize(390, 800)
	page.Tap(laneOf("xxx") + " rect")
	page.Await("#panel", long+"1")
	page.Resize(1280, 800)

	// A long key is found from its row, and when it is pasted. A key with the same start is another key.
	page.Click(laneOf("xxx") + " button")
	page.Await("#found", "State is held")
	page.Enter("#key", long+"2")
	page.Await("#found", "Nothing is held for it. It has no recent results.")

	// A lookup follows its key, although many other results come with the key's.
	page.Enter("#key", "ada")
	page.Await("#found", "open")
	page.Click(laneOf("ada") + " rect")
	page.send(1, "", numbered("other", 300)...)
	page.send(5, "", "bob")
	page.Await("#panel", "committed")
	page.Await("#found", "Nothing is held for it. It has 1 recent result.")
	page.Enter("#key", long+"1")
	page.Await("#found", "It has 1 recent result.")

	page.Click(laneOf("ada") + " button")
	page.Press(browser.Tab)
	page.Await("#panel", "committed")
	page.send(5, `,"forget":true`, "ada")
	page.Await("#found", "It has no recent results.")
	page.Await("#panel", "no longer listed")
	page.AwaitTrue(`!document.querySelector("#timeline").innerHTML.includes('"ada"')`)

	// A lookup goes on across a restart.
	page.Enter("#key", "bob")
	page.Await("#found", "events\n1\n")
	page.service.terminate()
	page.Await("#found", "The lookup failed")
	page.send(5, "", "bob")
	spawn(t, page.bed.Environ(append(visitedSettings, "HTTP_ADDR="+page.service.httpAddr())...), "run")
	page.Await("#found", "events\n2\n")
}

func TestTheTimelinesRowsKeepTheirKeys(t *testing.T) {
	t.Parallel()
	page := openVisitedPage(t)
	page.send(0, "", numbered("early", 12)...)
	page.AwaitTrue(`document.querySelectorAll(".lane button").length === 12`)
	before := page.keys()

	// Once the keys have been without a session for long, their rows could go to the later keys.
	const row = ".lane:nth-child(5) button"
	page.Hover(row)
	page.send(5, "", numbered("later", 300)...)
	page.send(10, "", numbered("last", 300)...)
	page.AwaitTrue(`document.querySelectorAll("#timeline rect.records").length === 12`)
	browser.Eval[bool](page.Page, `(now => { performance.now = () => now() + 3600e3; return true })(
		performance.now.bind(performance))`)
	awaitRefresh := func() {
		browser.Eval[bool](page.Page, `performance.clearResourceTimings(), true`) // The browser keeps only the first 250.
		page.AwaitTrue(`performance.getEntriesByType("resource").filter((e) => e.name.includes("timeline")).length >= 2`)
	}
	awaitRefresh()
	if after := page.keys(); !slices.Equal(after, before) {
		t.Fatalf("under the pointer, the rows %q have become %q", before, after)
	}

	page.DoubleClick(row, func() { page.Await("#found", "committed") })
	page.Await("#found h3", before[4])
	page.Hover("#sessions h2")
	awaitRefresh()
	if after := page.keys(); !slices.Equal(after, before) {
		t.Fatalf("under the focus, the rows %q have become %q", before, after)
	}

	page.Click("#sessions h2")
	page.Await(".lane button", "la")
	if after := page.keys(); after[4] != before[4] {
		t.Errorf("the key that is looked up has lost its row: %q", after)
	}
}

func TestAClosedWindowKeepsItsBarUntilItsCommitIsOverdue(t *testing.T) {
	t.Parallel()
	page := openVisitedPage(t, "COMMIT_INTERVAL=1m")
	page.send(0, "", "ada")
	page.Await(laneOf("ada"), "ada")

	// The page's own rows get the service's answer, and then answers without the key, at times that the test chooses.
	const keysOverTime = `(async () => {
		const { Lanes } = await import("./page/lanes.js");
		const { fetchTimeline } = await import("./page/api.js");
		const timeline = await fetchTimeline([], 1);
		const lanes = new Lanes();
		lanes.update(timeline, 0, {});
		return [1e3, 60e3, 70e3].map((now) => {
			lanes.update({ ...timeline, lanes: [] }, now, {});
			return lanes.rows[0].key + ":" + lanes.rows[0].bars.length;
		}).join(" ");
	})()`
	if got := browser.Eval[string](page.Page, keysOverTime); got != "ada:1 ada:1 undefined:0" {
		t.Errorf("the row's key and its number of bars are %s", got)
	}
}
