package engine_test

import (
	"fmt"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestTheWaitsOfAMonthByStartAreInRoundFigures(t *testing.T) {
	d := newDriver(t, nil, "QUERY=SELECT count(*) FROM (SELECT k FROM e GROUP BY k, "+
		"SESSION('30m', max_duration => '4h')) GROUP BY TUMBLE(window_start, '1 month')")
	testbed.Mentions(t, fmt.Sprint(d.job.Waits()), "up to 4h, ", "up to 1 month, until the window ends 0s 744h")
}
