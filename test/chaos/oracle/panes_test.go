package oracle

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

// pane returns a pane of user 7 or 8, whose _id is a letter.
func pane(columns, id string, index int, t timing, replaces ...string) string {
	quoted := strings.ReplaceAll(fmt.Sprintf("%q", replaces), " ", ",")
	return fmt.Sprintf(`{%s,"_id":%q,"_pane":{"index":%d,"timing":%q,"replaces":%s}}`, columns, id, index, t, quoted)
}

// Two sessions come out, and then stragglers correct the first and bridge the two. User 8 only moves the watermark.
var (
	bridge = []visit{{7, 0, 1}, {7, 6000, 2}, {8, 11_000, 4}, {7, 1000, 8}, {7, 3000, 16}}

	firstAlone  = `"user":7,"events":1,"cents":1,"first_id":1,"last_id":1,"ids":[1],` + span("00", "04")
	secondAlone = `"user":7,"events":1,"cents":2,"first_id":2,"last_id":2,"ids":[2],` + span("06", "10")
	corrected   = `"user":7,"events":2,"cents":9,"first_id":1,"last_id":4,"ids":[1,4],` + span("00", "05")
	merged      = `"user":7,"events":4,"cents":27,"first_id":1,"last_id":2,"ids":[1,4,5,2],` + span("00", "10")
	bystander   = `"user":8,"events":1,"cents":4,"first_id":3,"last_id":3,"ids":[3],` + span("11", "15")

	bridgePanes = []string{
		pane(firstAlone, "a", 0, onTime),
		pane(secondAlone, "b", 0, onTime),
		pane(corrected, "a", 1, late),
		pane(merged, "a", 2, late, "b"),
		pane(bystander, "c", 0, onTime),
	}
)

func lateSpec(query Query, modelled bool) Spec {
	return Spec{Query: query, Lateness: 20 * time.Second, Modelled: modelled, Disorder: 20 * time.Second}
}

// splice returns some panes with one of them replaced by others.
func splice(panes []string, i int, others ...string) []string {
	return slices.Concat(panes[:i], others, panes[i+1:])
}

func TestEveryLostOrRepeatedPaneIsFound(t *testing.T) {
	for _, modelled := range []bool{true, false} {
		verdictOn := func(panes []string) Verdict {
			return judge(inputOf(t, lateSpec(Sessions, modelled), bridge...), panes...)
		}
		exact := verdictOn(bridgePanes)
		expect(t, "results", exact.Results, counts{})
		expect(t, "panes", exact.Panes, counts{})
		delete(exact.Sights, BeyondLeastDelay)
		if want := (Sights{LatePane: 2, Correction: 2, Merge: 1}); !maps.Equal(exact.Sights, want) {
			t.Errorf("the job has met %v, want %v", exact.Sights, want)
		}
		if exact.Results.Expected != 2 || exact.Panes.Expected != len(bridgePanes) {
			t.Errorf("%d results and %d panes are expected", exact.Results.Expected, exact.Panes.Expected)
		}

		for i, p := range bridgePanes {
			if v := verdictOn(splice(bridgePanes, i)); v.Panes.Lost+v.Results.Lost+v.Results.Wrong == 0 {
				t.Errorf("modelled %t: the loss of pane %d passes", modelled, i)
			}
			if v := verdictOn(splice(bridgePanes, i, p, p)); v.Panes.Repeated != 1 {
				t.Errorf("modelled %t: pane %d twice gives %+v", modelled, i, v.Panes)
			}
			if v := verdictOn(append(slices.Clone(bridgePanes), p)); v.Panes.Exact() && v.Results.Exact() {
				t.Errorf("modelled %t: pane %d again at the end passes", modelled, i)
			}
		}
	}
}

func TestWrongPanesAreFound(t *testing.T) {
	spoilt := func(from, to string) []string {
		return splice(bridgePanes, 2, strings.Replace(bridgePanes[2], from, to, 1))
	}
	for name, c := range map[string]struct {
		panes        []string
		onlyTheModel bool // whether the panes could be right with other timing
	}{
		"a wrong sum":         {panes: spoilt(`"cents":9`, `"cents":10`)},
		"a wrong end":         {panes: spoilt(":05Z", ":06Z")},
		"a wrong order":       {panes: spoilt("[1,4]", "[4,1]")},
		"an event twice":      {panes: spoilt("[1,4]", "[1,4,4]")},
		"an unknown event":    {panes: spoilt("[1,4]", "[1,9]")},
		"an index that stays": {panes: spoilt(`"index":1`, `"index":0`)},
		"no timing":           {panes: spoilt(`"late"`, `""`)},
		"an unknown id":       {panes: spoilt(`"replaces":[]`, `"replaces":["z"]`)},
		"an id that is left":  {panes: splice(bridgePanes, 3, pane(merged, "a", 2, late))},
		"two panes swapped":   {panes: slices.Concat(bridgePanes[2:3], splice(bridgePanes, 2))},
		"a wrong timing":      {panes: spoilt(`"late"`, `"on_time"`), onlyTheModel: true},
		"a correction left out": {
			panes:        splice(splice(bridgePanes, 3, pane(merged, "a", 1, late, "b")), 2),
			onlyTheModel: true,
		},
	} {
		for _, modelled := range []bool{true, false} {
			v := judge(inputOf(t, lateSpec(Sessions, modelled), bridge...), c.panes...)
			passes := v.Panes.Exact() && v.Results.Exact()
			if passes != (c.onlyTheModel && !modelled) {
				t.Errorf("%s, modelled %t: got %+v and %+v", name, modelled, v.Panes, v.Results)
			}
		}
	}
}

func TestAStragglerSplitsASessionByPanes(t *testing.T) {
	visits := []visit{{7, 0, nothing}, {7, 2000, nothing}, {8, 9000, logout}, {7, 1000, login}}
	whole := `"user":7,"events":2,"cents":2004,"first_id":1,"last_id":2,"ids":[1,2],"reason":"gap",` + span("00", "06")
	head := `"user":7,"events":1,"cents":1002,"first_id":1,"last_id":1,"ids":[1],"reason":"start_when",` + span("00", "01")
	tail := `"user":7,"events":2,"cents":10303,"first_id":4,"last_id":2,"ids":[4,2],"reason":"gap",` + span("01", "06")
	other := `"user":8,"events":1,"cents":1,"first_id":3,"last_id":3,"ids":[3],"reason":"end_when",` +
		span("09", "09.000001")
	panes := []string{
		pane(whole, "a", 0, onTime),
		pane(head, "a", 1, late),
		pane(tail, "b", 0, late),
		pane(other, "c", 0, onTime),
	}

	for _, modelled := range []bool{true, false} {
		spec := lateSpec(RuledSessions, modelled)
		v := judge(inputOf(t, spec, visits...), panes...)
		expect(t, "results", v.Results, counts{})
		expect(t, "panes", v.Panes, counts{})
		want := Sights{LatePane: 2, Correction: 1, Split: 1, cutBy(startWhen): 1, cutBy(endWhen): 1}
		if !maps.Equal(v.Sights, want) {
			t.Errorf("the job has met %v, want %v", v.Sights, want)
		}

		expect(t, "no tail", judge(inputOf(t, spec, visits...), splice(panes, 2)...).Results, counts{lost: 1})
		expect(t, "no head", judge(inputOf(t, spec, visits...), splice(panes, 1)...).Results, counts{wrong: 1})
	}
}

func TestALaterStageMayNotCorrectAResult(t *testing.T) {
	results := workedAnswers["cohorts"].results
	var panes []string
	for i, r := range results {
		panes = append(panes, pane(r[1:len(r)-1], fmt.Sprint(i), 0, onTime))
	}
	verdictOn := func(panes ...string) Verdict {
		return judge(inputOf(t, lateSpec(Cohorts, false), twoUsers...), panes...)
	}
	expect(t, "results", verdictOn(panes...).Results, counts{})
	expect(t, "panes", verdictOn(panes...).Panes, counts{})

	again := strings.Replace(panes[0], `"index":0`, `"index":1`, 1)
	expect(t, "a second pane", verdictOn(append(panes, again)...).Panes, counts{wrong: 1})
}

func TestTheModelAppliesTheThreeRules(t *testing.T) {
	// The watermark is then at 11 s, and the expiry at 9 s. User 1's session has expired, and user 2's is held.
	before := []visit{{1, 4000, 0}, {2, 2000, 0}, {2, 5500, 0}, {3, 12_000, 0}}
	for straggler, isLate := range map[visit]bool{
		{2, 2000, 0}: false, // inside a held session
		{2, 1980, 0}: true,
		{1, 7980, 0}: true, // before the end of an expired session
		{1, 8000, 0}: false,
		{4, 5000, 0}: true, // a gap before the expiry
		{4, 5020, 0}: false,
	} {
		spec := Spec{Query: Sessions, Lateness: 2 * time.Second, Modelled: true}
		v := judge(inputOf(t, spec, append(before, straggler)...))
		if (v.Letters.Expected == 1) != isLate || v.Sights[LateStraggler] != v.Letters.Expected {
			t.Errorf("%+v gives %d dead letters, and the job has met %v", straggler, v.Letters.Expected, v.Sights)
		}
	}
}

func TestAnEventTooOldToTriggerARuleIsRefused(t *testing.T) {
	in := inputOf(t, Spec{Query: RuledSessions, Modelled: true},
		visit{7, 0, nothing}, visit{7, 3000, nothing}, visit{8, 6000, nothing})
	if err := in.Add(Position{Offset: 3}, nil, visit{7, 1000, logout}.record(4)); err == nil {
		t.Error("the event is taken")
	}
}

func TestASessionThatAStragglerCutsFromAnOpenOneMayHaveEitherTiming(t *testing.T) {
	visits := []visit{{7, 0, nothing}, {8, 3000, logout}, {7, 1000, logout}}
	cut := `"user":7,"events":2,"cents":1003,"first_id":1,"last_id":3,"ids":[1,3],"reason":"end_when",` +
		span("00", "01.000001")
	for timing, wrong := range map[timing]int{onTime: 0, late: 0, "early": 1} {
		v := judge(inputOf(t, lateSpec(RuledSessions, true), visits...), pane(cut, "a", 0, timing))
		expect(t, string(timing), v.Panes, counts{lost: 1, wrong: wrong}) // User 8's pane is not given.
	}
}

func TestASessionKeepsItsIDWhenAnEmptyOneWithItsStartExpires(t *testing.T) {
	spec := Spec{Query: RuledSessions, Lateness: 5 * time.Second, Modelled: true}
	in := inputOf(t, spec, visit{7, 0, nothing}, visit{7, 0, login}, visit{8, 7000, nothing}, visit{7, 7000, nothing})
	if panes := judge(in).Panes.Expected; panes != 4 {
		t.Errorf("four sessions have %d panes", panes)
	}
}
