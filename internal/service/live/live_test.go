package live

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/statestore/redis"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestKeysFollowTheCommits(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		r := s.start(1, 0).settle()
		long := strings.Repeat("x", 100<<10)
		batch := r.feed(0, 0, "a", "a", "{b}", "\xff\x00", long).freeze()
		r.feed(0, 5, "a")
		s.expect()

		batch.Write(t.Context())
		s.expect("a:2", "{b}:1", "\xff\x00:1", long+":1")
		r.feed(0, 12, "c").commit()
		s.expect("a:3", "c:1")
		if r.repairs > 0 || r.log.String() != "" {
			t.Errorf("there were %d repairs:\n%s", r.repairs, &r.log)
		}
	})
}

func TestTheNextOwnerMendsACrashAfterTheCommit(t *testing.T) {
	onBoth(t, func(_ *testing.T, s *site) {
		keys, listed := visitors(1200)
		s.start(2, 1).feed(1, 0, "another task's").settle()
		s.start(2, 0).feed(0, 0, keys...).settle()
		s.expect(append(listed, "another task's:1")...)

		s.start(2, 0).feed(0, 20, "v1", "v1", "new").settle()
		s.expect("v1:2", "new:1", "another task's:1")
	})
}

// checkFormerOwnerIsRefused has a replica wake with a committed batch, after another has gone on with its task.
func checkFormerOwnerIsRefused(s *site, clockAhead time.Duration) {
	old := s.start(1, 0)
	old.keeper.Follow(old.set.Tasks())
	old.keeper.feeds[0].highest = time.Now().Add(clockAhead).UnixMicro()
	heldUp := old.feed(0, 0, "a").settle().feed(0, 1, "a", "closed", "erased").freeze()

	s.start(1, 0).feed(0, 20, "a", "a", "a").settle()
	heldUp.Write(s.t.Context())
	s.expect("a:3")
}

func TestAFormerOwnerCannotWrite(t *testing.T) {
	onBoth(t, func(_ *testing.T, s *site) { checkFormerOwnerIsRefused(s, 0) })
}

func TestAFormerOwnerWhoseClockIsAheadCannotWrite(t *testing.T) {
	onBoth(t, func(_ *testing.T, s *site) { checkFormerOwnerIsRefused(s, time.Hour) })
}

func TestLossesAreMendedInSilence(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		r := s.start(2, 0, 1).feed(0, 0, "a").feed(1, 0, "b").settle()
		books := r.keeper.writer.books.of(0)
		for _, lost := range [][]string{
			s.keys(s.group.Name), {books.Fences}, {books.Index}, {s.group.Prefix + "a"},
		} {
			r.repairs = 0
			s.remove(lost...)
			r.audit().settle()
			s.expect("a:1", "b:1")
			if r.repairs == 0 {
				t.Errorf("the loss of %q went unnoticed", lost)
			}
		}
		testbed.Mentions(t, r.log.String(), "Redis has lost live keys")

		r.feed(0, 20, "c").commit()
		s.expect("b:1", "c:1")
	})
}

func TestAWriteNoticesALoss(t *testing.T) {
	onBoth(t, func(_ *testing.T, s *site) {
		r := s.start(1, 0).feed(0, 0, "a").settle()
		s.remove(s.keys(s.group.Name)...)
		r.feed(0, 1, "b").commit().commit()
		s.expect("a:1", "b:1")
	})
}

func TestAnOutageKeepsNoChangesAndIsMendedAfterwards(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	s := newSite(t, b.RedisURL, b.Group)
	r := s.start(1, 0).feed(0, 0, "a").settle()

	batch := r.feed(0, 20, "b").freeze()
	b.FakeRedis.SetError("LOADING Redis is loading the dataset in memory")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	batch.Write(ctx)
	if r.audit().feed(0, 21, "c").freeze() != nil || r.keeper.feeds[0].keys != nil {
		t.Error("changes are followed while Redis is down")
	}

	b.FakeRedis.SetError("")
	r.settle()
	s.expect("b:1", "c:1")
}

func TestKeysFollowARescale(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		old := s.start(3, 0, 1, 2).feed(0, 0, "a").feed(1, 0, "b").feed(2, 0, "c", "gone").settle()
		heldUp := old.feed(2, 1, "c", "gone").freeze()

		s.start(2, 1).feed(1, 0, "a", "c").settle()
		s.start(2, 0).feed(0, 0, "b").settle()
		heldUp.Write(t.Context())
		s.expect("a:1", "b:1", "c:1")
	})
}

func TestAKeyInTwoTasksShowsItsNewestWindow(t *testing.T) {
	onBoth(t, func(_ *testing.T, s *site) {
		r := s.start(2, 0, 1).settle()
		r.feed(1, 5, "a", "a").commit()
		r.feed(0, 1, "a").commit()
		s.expect("a:2")
		r.feed(0, 12, "b").commit()
		s.expect("a:2", "b:1")
		r.feed(0, 13, "a").commit()
		s.expect("a:1", "b:1")
	})
}

func TestKeysThatOthersWroteAreLeftAlone(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		profile := s.group.Prefix + "profile"
		entry := redis.Entry{Key: profile, Value: []byte("the application's"), Index: s.group.Name + ":index"}
		testbed.Must(t, s.db.Put(t.Context(), []redis.Entry{entry}))
		s.with(func(g *Group) { g.Name += ":other" }).start(1, 0).feed(0, 0, "theirs").settle()

		r := s.start(1, 0).feed(0, 0, "profile", "theirs", "theirs", "ours").settle()
		s.expect("profile:0", "theirs:1", "ours:1")
		testbed.Mentions(t, r.log.String(), "that this group did not write")
		r.feed(0, 20, "later").commit()
		s.expect("profile:0", "theirs:1", "later:1")

		holdings, err := Find(t.Context(), s.group, true)
		testbed.Must(t, err)
		testbed.Must(t, holdings.Remove(t.Context()))
		s.expect("profile:0", "theirs:1")
	})
}
