package task_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/task"
)

// closeByClock lets two partitions fall silent, and returns when their last session came out and how many
// observations that took. An attentive driver observes only as often as the Set asks.
func closeByClock(t *testing.T, shuffle string, isAttentive bool) (after time.Duration, observations int) {
	g, r := soleReplica(t, 2, "SHUFFLE="+shuffle, "IDLE_TIMEOUT=30s",
		"QUERY=SELECT k, count(*) AS n FROM e GROUP BY k, SESSION('100s')")
	g.append(inputPartition(0), []byte(`{"k":"a","t":1000}`))
	isResult := func(line string) bool { return strings.HasPrefix(line, "result") }

	const prompt = 200 * time.Millisecond
	began := g.now
	observedAt := g.now
	for ; !slices.ContainsFunc(g.printed, isResult) && g.now.Sub(began) < time.Hour; g.now = g.now.Add(prompt) {
		r.process()
		r.commit()
		if isAttentive && r.set.Ready(g.now).Attention == task.Calm && g.now.Sub(observedAt) < task.MaxCalm {
			continue
		}
		r.set.Observe(g.observation(nil))
		observedAt = g.now
		observations++
	}
	return g.now.Sub(began), observations
}

func TestACalmDriverObservesLittleAndClosesSessionsOnTime(t *testing.T) {
	for _, shuffle := range []string{"never", "always"} {
		wantAfter, all := closeByClock(t, shuffle, false)
		after, observations := closeByClock(t, shuffle, true)
		if wantAfter > 132*time.Second || (after-wantAfter).Abs() > 200*time.Millisecond || observations > all/3 {
			t.Errorf("with SHUFFLE=%s, the session came out after %v and %d observations, against %v and %d",
				shuffle, after, observations, wantAfter, all)
		}
	}
}

func TestAReplicaIsNotCalmWhileAnotherMovesItsTime(t *testing.T) {
	g := newGroup()
	play(t, g, "set IDLE_TIMEOUT=0")
	play(t, g, "input 2")
	play(t, g, "assign a in/0 in/1")
	play(t, g, "assign b shuffle/0")
	attentionAfter := func(wait time.Duration) task.Attention {
		for _, r := range g.replicas {
			r.process()
			r.commit()
		}
		g.now = g.now.Add(wait)
		g.replicas[1].set.Observe(g.observation(nil))
		return g.replicas[1].set.Ready(g.now).Attention
	}

	attentionAfter(0)
	if attentionAfter(3*time.Second) != task.Calm {
		t.Error("a replica of a quiet group is not calm")
	}
	g.append(inputPartition(0), []byte(`{"k":"a","t":1000}`))
	if attentionAfter(time.Second) != task.Prompt {
		t.Error("a replica is calm although another has just committed")
	}
}

func TestUnreadRecordsAreUrgentOnlyInASilence(t *testing.T) {
	for _, isSilent := range []bool{false, true} {
		g, r := soleReplica(t, 1, "SHUFFLE=never", "IDLE_TIMEOUT=30s")
		observe := func() task.Attention {
			r.set.Observe(g.observation(nil))
			return r.set.Ready(g.now).Attention
		}

		r.process()
		var withUnread task.Attention
		for second := range 5 {
			eventTime := 1000 + second
			if isSilent {
				eventTime = 1000 - second
			}
			g.now = g.now.Add(time.Second)
			g.append(inputPartition(0), fmt.Appendf(nil, `{"k":"a","t":%d}`, eventTime))
			withUnread = observe()
			r.process()
		}
		atEnd := observe()
		if isSilent != (withUnread == task.Urgent) || atEnd != task.Calm {
			t.Errorf("where isSilent is %v, the attention is %d with unread records, and %d at the end",
				isSilent, withUnread, atEnd)
		}
	}
}
