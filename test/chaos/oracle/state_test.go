package oracle

import (
	"strings"
	"testing"
)

func forgetUser7(millis int64) string {
	return strings.Replace(click(7, millis, 0), "{", `{"forget":true,`, 1)
}

func TestAnErasureDropsOnlyWhatIsSurelyHeld(t *testing.T) {
	for name, c := range map[string]struct {
		partitions [][]string
		results    int
		refusal    string
	}{
		"erased":       {partitions: [][]string{{click(7, 0, 1), click(8, 0, 2), forgetUser7(10)}}, results: 1},
		"back again":   {partitions: [][]string{{click(7, 0, 1), forgetUser7(10), click(7, 20, 2)}}, results: 1},
		"nothing held": {partitions: [][]string{{forgetUser7(10)}}},
		"in a race":    {partitions: [][]string{{click(7, 0, 1)}, {forgetUser7(10)}}, refusal: "another partition"},
		"perhaps too late": {
			partitions: [][]string{{click(7, 0, 1), click(8, 4000, 2), forgetUser7(4000)}},
			refusal:    "closed",
		},
	} {
		in := NewInput(Spec{Query: Sessions, Disorder: Delay})
		refusal := ""
		for partition, values := range c.partitions {
			for offset, value := range values {
				at := Position{Partition: int32(partition), Offset: int64(offset)}
				if err := in.Add(at, nil, []byte(value)); err != nil {
					refusal = err.Error()
				}
			}
		}

		if (refusal == "") != (c.refusal == "") || !strings.Contains(refusal, c.refusal) {
			t.Errorf("%s: got the refusal %q, want %q", name, refusal, c.refusal)
		}
		if got := in.Answer().Verdict().Results.Expected; refusal == "" && got != c.results {
			t.Errorf("%s: the answer has %d results, want %d", name, got, c.results)
		}
	}
}

func TestLiveKeysAreJudged(t *testing.T) {
	early := func(result string) string { return strings.Replace(result, "{", `{"_pane":{"timing":"early"},`, 1) }
	for name, c := range map[string]struct {
		results []string
		live    map[string]string
		want    counts
	}{
		"the newest":    {live: map[string]string{"7": early(later)}},
		"an older one":  {live: map[string]string{"7": early(earlier)}, want: counts{wrong: 1}},
		"no early pane": {live: map[string]string{"7": later}, want: counts{wrong: 1}},
		"missing":       {results: []string{earlier}, want: counts{lost: 1}},
		"removed":       {results: []string{earlier, later}},
		"left behind": {
			results: []string{earlier, later},
			live:    map[string]string{"7": early(later)},
			want:    counts{wrong: 1},
		},
	} {
		a := answer(t)
		for _, result := range c.results {
			a.Result([]byte("7"), []byte(result))
		}
		expect(t, name, a.CheckLive(c.live), c.want)
	}
}
