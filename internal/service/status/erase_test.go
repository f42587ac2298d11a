package status

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

func shownKeys(b *Page) (keys []string) {
	for _, session := range b.report(noon).Sessions {
		keys = append(keys, session.Key)
	}
	return keys
}

func TestThePageDropsWhatMentionsAnErasedKey(t *testing.T) {
	b := NewPage(Pipeline{ShowsSessions: true}, time.Second, noon)
	var earlier, stats CommitStats
	earlier.Result(result(`["a\"da","phone"]`, 1, ""), 0, b.FollowedKeys())
	earlier.Result(result("bob", 2, ""), 0, b.FollowedKeys())
	earlier.Reject(record.Partition{}, 0, record.Rejection{Reason: record.BadTime, Detail: fmt.Sprintf("%q", `a"da`)})
	commitStats(b, &earlier)

	stats.Result(result(`a"da`, 3, ""), 0, b.FollowedKeys())
	stats.Erase([]string{`a"da`})
	stats.Result(result(`a"da is back`, 4, ""), 0, b.FollowedKeys())
	commitStats(b, &stats)
	if got := shownKeys(b); !slices.Equal(got, []string{`a"da is back`, "bob"}) {
		t.Errorf("the page shows %q", got)
	}
	if rejects := b.report(noon).Rejects; rejects[0].Count != 1 || rejects[0].Detail != "" {
		t.Errorf("the page shows %+v", rejects)
	}
}

func TestVeryManyErasuresEmptyThePage(t *testing.T) {
	b := NewPage(Pipeline{ShowsSessions: true}, time.Second, noon)
	commit(b, result("ada", 1, ""))
	var stats CommitStats
	stats.Erase([]string{"ada"})
	for i := range 2 * maxMentions {
		stats.Erase([]string{fmt.Sprint(i)})
	}
	commitStats(b, &stats)
	if got := shownKeys(b); got != nil || len(stats.erased.texts) > maxMentions {
		t.Errorf("the page shows %q, after looking for %d texts", got, len(stats.erased.texts))
	}
}
