package live

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/statestore/redis"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// loseBooks removes all that the group has besides its live keys.
func (s *site) loseBooks() { s.remove(s.keys(registryKey(s.group.Name))...) }

func TestAKeyThatClosesAsItsIndexIsLostIsRemoved(t *testing.T) {
	onBoth(t, func(_ *testing.T, s *site) {
		r := s.start(2, 0, 1).feed(0, 0, "closed").feed(1, 0, "b").settle()
		s.remove(r.keeper.writer.books.of(0).Index)
		r.feed(0, 20, "a").settle()
		s.expect("a:1", "b:1")
	})
}

func TestTheNextOwnersMendBooksThatWereLostMeanwhile(t *testing.T) {
	onBoth(t, func(_ *testing.T, s *site) {
		s.start(2, 0, 1).feed(0, 0, "a", "erased").feed(1, 0, "b", "closed").settle()
		s.loseBooks()

		// The first of them crashes once it has begun a new index.
		s.start(2, 0).feed(0, 0, "a", "a").commit()
		early := s.start(2, 1).feed(1, 0, "b", "b").commit()
		s.start(2, 0).feed(0, 0, "a", "a").settle()
		early.audit().settle()
		s.expect("a:2", "b:2")
	})
}

func TestKeysWithoutBooksGoWithTheRest(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		s.start(1, 0).feed(0, 0, "a").settle()
		s.loseBooks()
		holdings, err := Find(t.Context(), s.group, false)
		testbed.Must(t, err)
		testbed.Must(t, holdings.Remove(t.Context()))
		s.expect()
	})
}

func TestWhatOthersWroteIsNoStray(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		result := `{"events":9,"window":{"start":"2025-01-01T00:00:00Z","end":"2025-01-01T00:00:10Z"},` +
			`"_id":"0a","_timestamp":"2025-01-01T00:00:09Z"}`
		entry := redis.Entry{Key: s.group.Prefix + "copy", Value: []byte(result), Index: s.group.Prefix + "set"}
		testbed.Must(t, s.db.Put(t.Context(), []redis.Entry{entry}))
		s.with(func(g *Group) {
			g.Name += ":other"
			g.Prefix += "eu:"
		}).start(1, 0).feed(0, 0, "theirs").settle()

		s.start(1, 0).feed(0, 0, "gone").settle()
		s.loseBooks()
		s.start(1, 0).settle()
		s.expect("copy:9", "set:0", "eu:theirs:1")
	})
}

func TestAnIndexThatIsCompleteNeedsNoScan(t *testing.T) {
	t.Parallel()
	server := testbed.StartRedis(t, nil)
	s := newSite(t, "redis://"+server.Address(), "g")
	s.start(1, 0).feed(0, 0, "closed").settle()
	server.Do("acl", "setuser", "default", "-scan")
	s.start(1, 0).feed(0, 20, "a").settle()
	server.Do("acl", "setuser", "default", "+scan")
	s.expect("a:1")
}
