package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/parse/parsetest"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

const overSessions = "SELECT count(*) FROM (SELECT window_start AS began FROM e " +
	"GROUP BY k, SESSION('30m', max_duration => '%s')) GROUP BY %s"

func TestAMistakeInAWindowIsPointedAt(t *testing.T) {
	for _, mistake := range parsetest.ReadMistakes(t, "testdata/window_mistakes.txt") {
		_, err := plan.Compile(plan.Request{Query: parse.Text{SQL: mistake.SQL()}})
		mistake.Check(t, err)
	}
}

func TestSpellingsOfAWindowShareStateAndOtherWindowsDoNot(t *testing.T) {
	windows := [][]string{
		{"TUMBLE('1d')", "TUMBLE('1d', offset => '0s')", "TUMBLE(_time, '1d', '-2d')"},
		{"TUMBLE('1d', offset => '19h')", "TUMBLE(_time, '1d', INTERVAL -5 HOUR)", "TUMBLE('1d', OFFSET => '-5h')"},
		{"TUMBLE('1d', zone => 'Europe/Paris')", "HOP('24h', '1d', zone => 'Europe/Paris')"},
		{"TUMBLE('1d', zone => 'Europe/Rome')"},
		{"TUMBLE('1d', zone => 'Europe/Rome', offset => '5h')", "TUMBLE(_time, '1d', '+5h', zone => 'Europe/Rome')"},
		{"TUMBLE('3 months')", "TUMBLE(INTERVAL '1' QUARTER)", "TUMBLE(INTERVAL '3 months', zone => 'UTC')"},
		{"TUMBLE('1 year', offset => '9 months')", "TUMBLE(_time, INTERVAL 1 YEAR, INTERVAL -3 MONTH)"},
		{"TUMBLE('1 year', offset => '-1h')"},
		{"TUMBLE(window_start, '1d')", "TUMBLE(window.start, '1d')", "TUMBLE(began, '1d')"},
	}
	for i, spellings := range windows {
		stored := planOf(t, fmt.Sprintf(overSessions, "1d", spellings[0])).Identity()
		for j, others := range windows {
			for _, window := range others {
				difference := planOf(t, fmt.Sprintf(overSessions, "1d", window)).Compare(stored)
				if difference.Migratable != (i == j) || difference.Resized == (i == j) {
					t.Errorf("the state of %s under %s: %+v", spellings[0], window, difference)
				}
			}
		}
	}
}

func TestSessionsByStartMayGetLongerButNotShorter(t *testing.T) {
	const window = "TUMBLE(window_start, '1d')"
	short := planOf(t, fmt.Sprintf(overSessions, "1h", window))
	long := planOf(t, fmt.Sprintf(overSessions, "2h", window))
	if longer := long.Compare(short.Identity()); !longer.Migratable || !longer.Sessions {
		t.Errorf("a longer limit gives %+v", longer)
	}
	if shorter := short.Compare(long.Identity()); shorter.Migratable || !strings.Contains(shorter.Text, "shorter") {
		t.Errorf("a shorter limit gives %+v", shorter)
	}
}

func TestWindowsThatNestNeedNoWait(t *testing.T) {
	const paris = ", zone => 'Europe/Paris'"
	for _, c := range []struct {
		inner, outer string
		nests        bool
	}{
		{"'1h'", "'1d', '5h'", true},
		{"'1h'", "'1d', '90m'", false},
		{"'1d'" + paris, "'1w'" + paris, true},
		{"'6h'" + paris, "'1 month'" + paris, true},
		{"'1 month'" + paris, "'1 year', '3 months'" + paris, true},
		{"'1w'" + paris, "'1 month'" + paris, false},
		{"'1d'" + paris, "'1w', '5h'" + paris, false},
		{"'1d'" + paris, "'1w', zone => 'Asia/Tokyo'", false},
		{"'2 months'", "'1 quarter'", false},
	} {
		query := planOf(t, fmt.Sprintf("SELECT sum(n) FROM (SELECT count(*) AS n FROM e GROUP BY TUMBLE(%s)) "+
			"GROUP BY TUMBLE(window_start, %s)", c.inner, c.outer))
		if lag := query.Last().StartLag; (lag < time.Minute) != c.nests {
			t.Errorf("TUMBLE(%s) in TUMBLE(%s) waits %s", c.inner, c.outer, lag)
		}
	}
}
