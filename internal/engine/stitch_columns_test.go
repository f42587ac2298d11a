package engine_test

import "testing"

func TestANewColumnAfterStitchIsNullOnlyForTheEventsThatWait(t *testing.T) {
	narrow := "QUERY=SELECT person" + stitchedEvents
	wide := "QUERY=SELECT person, t + 1 AS next" + stitchedEvents
	inEachLayout(t, []string{narrow}, func(d *driver) {
		d.feed(touchAt(100, "a", "ada"), touchAt(101, "b", ""))
		d.restart(wide).feed(touchAt(102, "a", ""), touchAt(103, "b", "bob")).flush()
		d.checkSummary(`{"person":"user:ada"}`, `{"person":"user:bob","next":null}`,
			`{"person":"user:ada","next":103}`, `{"person":"user:bob","next":104}`)
	})
}
