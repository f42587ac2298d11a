package service

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestObservationsComeAsOftenAsTheTasksNeedThem(t *testing.T) {
	const never = time.Hour
	for _, c := range []struct {
		name       string
		setting    string
		attention  task.Attention
		showsAfter time.Duration // a commit just after the first observation; 0 for no commit
		want       []int64       // the later observations, in milliseconds
	}{
		{"prompt", "", task.Prompt, time.Millisecond, []int64{200, 400}},
		{"calm", "", task.Calm, 0, []int64{1000, 2000}},
		{"calm, with a short idle timeout", "IDLE_TIMEOUT=9s", task.Calm, 0, []int64{300, 600}},
		{"calm, with a commit that shows late", "", task.Calm, 300 * time.Millisecond, []int64{200, 400, 1400}},
		{"urgent", "", task.Urgent, 20 * time.Millisecond, []int64{5, 15, 35, 235}},
		{"urgent, with a commit that never shows", "", task.Urgent, never, []int64{5, 15, 35, 75, 155, 315, 515}},
	} {
		settings := slices.DeleteFunc([]string{c.setting}, func(s string) bool { return s == "" })
		pipe, _, err := pipeline.Load(testbed.Environ(settings...))
		testbed.Must(t, err)
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			commits := task.Commits{watchedShuffle: {Offset: 1}}
			s := newWatchSchedule(&environment{pipe: pipe})
			s.await(t.Context())
			s.observed(nil)
			if c.showsAfter > 0 {
				s.committed(commits)
			}

			var got []int64
			for range c.want {
				s.plan(c.attention)
				s.await(t.Context())
				got = append(got, time.Since(began).Milliseconds())
				if time.Since(began) >= c.showsAfter {
					s.observed(commits)
				} else {
					s.observed(nil)
				}
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("%s: the observations came at %v ms, want %v", c.name, got, c.want)
			}
		})
	}
}
