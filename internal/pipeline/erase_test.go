package pipeline_test

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

const forgetWhen = "FORGET_WHEN=type = 'forget'"

func TestMistakesInForgetWhen(t *testing.T) {
	for want, settings := range map[string][]string{
		"SESSIONIZER_FORGET_WHEN, line 1":   {"FORGET_WHEN=type ="},
		"takes one condition":               {"FORGET_WHEN=a, b"},
		"the same for every event":          {"FORGET_WHEN=true"},
		"count cannot stand in FORGET_WHEN": {"FORGET_WHEN=count(*) > 3"},
		"first stage has no key":            {forgetWhen, "QUERY=SELECT count(*) FROM e GROUP BY TUMBLE('1h')"},
		"no room for _pane": {
			forgetWhen, "OUTPUT_FORMAT=raw_string", "QUERY=SELECT count(*) FROM e GROUP BY u",
		},
	} {
		_, _, err := load(settings...)
		testbed.Mentions(t, mistakes(t, err), want)
	}
}

func TestThePlanSaysWhatARequestErases(t *testing.T) {
	const (
		ofUsers   = " FROM (SELECT u, count(*) AS n FROM e GROUP BY u, SESSION('1m')) "
		ofDevices = " FROM (SELECT u, d, count(*) AS n FROM e GROUP BY u, d, SESSION('1m')) "
		rank      = "rank() OVER (PARTITION BY TUMBLE('1h') ORDER BY n)"
	)
	for _, c := range []struct {
		query, want string
		warns       bool
	}{
		{"SELECT u FROM e", "nothing, since the query holds nothing", false},
		{"SELECT *" + ofDevices, "the request's u, d\n", false},
		{"SELECT count(*) FROM e GROUP BY u, type, TUMBLE('1h')", "the request's u, type", true},
		{"SELECT sum(n)" + ofUsers + "GROUP BY n, u", "stage 2     loses the key\n", false},
		{"SELECT sum(n)" + ofDevices + "GROUP BY u", "loses the key, if the request names no more than u", false},
		{"SELECT sum(n)" + ofUsers + "GROUP BY TUMBLE('1h')", "does not have the key", false},
		{"SELECT array_agg(u)" + ofUsers + "GROUP BY TUMBLE('1h')", "computed from u, until its window ends", true},
		{"SELECT sum(n)" + ofUsers + "GROUP BY lower(u)", "computed from u, for as long as", true},
		{"SELECT u, " + rank + ofUsers, "loses the rows that carry the key", false},
		{"SELECT u" + ofUsers + "QUALIFY " + rank + " < 3", "keeps the u of each candidate", true},
		{"SELECT lag(u) OVER (ORDER BY _time)" + ofUsers, "keeps the u of each row that the watermark has passed", true},
	} {
		p, warnings, err := load(forgetWhen, "QUERY="+c.query)
		testbed.Must(t, err)
		testbed.Mentions(t, p.Job.Plan.String(), "Erasure\n  when ", c.want)
		if strings.Contains(strings.Join(warnings, ""), "FORGET_WHEN") != c.warns {
			t.Errorf("%s has the warnings %q", c.query, warnings)
		}
		if p.Job.Plan.Digest() != mustLoad(t, "QUERY="+c.query).Job.Plan.Digest() {
			t.Errorf("the setting changes the identity of %s", c.query)
		}
	}
}
