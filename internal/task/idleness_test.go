package task

import (
	"testing"
	"time"
)

func TestTheIdleTimerCountsOnlyConfirmedTime(t *testing.T) {
	// A script has a letter for each second: e for confirmed at the end, x for not at the end
	// (lag or an outage), r for records and then confirmed, and a dot for no answer.
	for script, wantSeconds := range map[string]int{
		"eeee":            0,
		"eeeee":           1,
		"eeeeeeee":        4,
		"eeereeee":        1,
		"eeeeexeeee":      1,
		"xxxxxxxx":        0,
		"eeeee..e":        4,
		"eeeee......eeee": 1,
	} {
		timer := idleTimer{timeout: 3 * time.Second}
		var idle time.Duration
		for second, step := range script {
			now := time.Unix(int64(second), 0)
			if step == 'r' {
				timer.restart(now)
			}
			if step != '.' {
				idle += timer.observe(now, step != 'x')
			}
		}
		if idle != time.Duration(wantSeconds)*time.Second {
			t.Errorf("%s is idle for %v, want %d s", script, idle, wantSeconds)
		}
	}
}

func TestAConfirmationFromBeforeTheLastRecordsDoesNotCount(t *testing.T) {
	timer := idleTimer{timeout: time.Second}
	timer.restart(time.Unix(2, 0))
	timer.observe(time.Unix(1, 0), true)
	if idle := timer.observe(time.Unix(3, 0), true); idle != 0 {
		t.Errorf("the partition is idle for %v", idle)
	}
}
