package plan

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/sql/parse/parsetest"
)

func funnelQuery(call string) string { return "SELECT " + call + " FROM e GROUP BY k, SESSION('1m')" }

func TestAMistakeInAFunnelIsPointedAt(t *testing.T) {
	tooLong := "«funnel(a" + strings.Repeat(", a", 32) + ")»"
	for call, says := range map[string]string{
		tooLong:                       "2 to 32 conditions, not 33",
		"«funnel(a, within => '1h')»": "2 to 32 conditions, not 1",
		"funnel(a, «'cart'»)":         "a step is a condition",

		"funnel(a, b, «'1h'»)":                        "needs its name",
		"funnel(a, b, «INTERVAL '1' HOUR»)":           "needs its name",
		"funnel(a, b, «within = '1h'»)":               "written with =>",
		"funnel(a, b, «WITHIN >= INTERVAL '1' HOUR»)": "written with =>",
		"funnel(a, b, «inside» => '1h')":              "has no option inside",
		"funnel(a, «within => '1h'», b)":              "after the last step",
		"funnel(a, b, within => «'0s'»)":              "a duration above zero",
		"funnel(a, b, within => «n»)":                 "a duration above zero",
	} {
		mistake := parsetest.Mistake{Marked: funnelQuery(call), Says: says}
		_, err := compile(mistake.SQL())
		mistake.Check(t, err)
	}
}

func TestAFieldNamedWithinCanBeAStep(t *testing.T) {
	mustCompileQuery(t, funnelQuery(`funnel(within, within = 'city', within < 5, "within" = '1h', within => '1h')`))
}

func TestEachSpellingOfAFunnelsLimitGivesOneAggregate(t *testing.T) {
	var calls []string
	for _, limit := range []string{"'90m'", "'1h30m'", "INTERVAL '90' MINUTE", "INTERVAL '90 minutes'"} {
		calls = append(calls, "funnel(a, b, within => "+limit+")")
	}
	aggregates := mustCompileQuery(t, funnelQuery(strings.Join(calls, ", "))).Stages[0].Aggregates
	if len(aggregates) != 1 {
		t.Errorf("the aggregates are %v", aggregates)
	}
}
