package live

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAnEarlierPrefixIsCleanedAway(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		old := s.start(2, 0, 1).feed(0, 0, "a").feed(1, 0, "b").settle()
		changed := s.with(func(g *Group) { g.Prefix = g.Name + ":new:" })
		changed.start(2, 0).feed(0, 0, "a").settle()
		s.expect()
		changed.expect("a:1")

		// A replica with the old setting still has a task, and hands it over later.
		old.set.Remove(old.set.Tasks()[0].Partition())
		old.audit().settle()
		s.expect("b:1")
		s.with(func(g *Group) { g.Prefix = "" }).start(2, 1).settle()
		testbed.SameLines(t, s.keys(s.group.Name), nil)
	})
}

func TestAGroupOfTheSameNameOnAnotherKafkaKeepsItsKeys(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		s.start(1, 0).feed(0, 0, "a", "b").settle()
		other := s.with(func(g *Group) {
			g.Owner.Fingerprint = "2"
			g.Prefix = ""
		})
		other.start(1, 0).settle()

		for allOwners, want := range map[bool]int{false: 0, true: 2} {
			holdings, err := Find(t.Context(), other.group, allOwners)
			testbed.Must(t, err)
			count, err := holdings.Count(t.Context())
			if err != nil || count != want {
				t.Errorf("with allOwners %t there are %d keys, and %v", allOwners, count, err)
			}
		}
		s.expect("a:1", "b:1")
	})
}

func TestAFullRedisGivesItsLiveKeysUp(t *testing.T) {
	t.Parallel()
	server := testbed.StartRedis(t, nil)
	s := newSite(t, "redis://"+server.Address(), "g")
	s.start(1, 0).feed(0, 0, "a").settle()
	server.Do("config", "set", "maxmemory", 1)
	s.with(func(g *Group) { g.Prefix = "" }).start(1, 0).settle()
	testbed.SameLines(t, s.keys(""), nil)
}

// The fixture is what version 1 of the books holds for two keys, as commands.
func TestTheBooksOfVersion1(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	s := newSite(t, b.RedisURL, "g")
	for line := range strings.Lines(testbed.Content(t, "testdata/v1.txt")) {
		var command []any
		for word := range strings.SplitSeq(strings.TrimSuffix(line, "\n"), "\t") {
			command = append(command, word)
		}
		testbed.Must(t, b.Redis.Do(t.Context(), command...).Err())
	}
	before := s.keys("g:#")

	// The fixture's terms are ahead of any clock, so the first write is refused.
	r := s.start(2, 0).feed(0, 0, "new").settle()
	s.expect("new:1", "of task 1:7")
	testbed.SameLines(t, s.keys("g:#"), before)
	testbed.Mentions(t, r.log.String(), "whose clock is ahead")
	index := b.Redis.HGet(t.Context(), r.keeper.writer.books.of(0).Index, "g:live:new").Val()
	if !regexp.MustCompile(`^0 90{14}\d$`).MatchString(index) {
		t.Errorf("the mark is %q", index)
	}

	s.with(func(g *Group) { g.Prefix = "" }).start(2, 0).settle()
	testbed.SameLines(t, s.keys(""), nil)
}

func TestTheBooksOfALaterVersionAreRefused(t *testing.T) {
	_, err := parseRegistration(`2 "live:" "kafka" "1"`)
	testbed.Mentions(t, fmt.Sprint(err), "a later release wrote it")
}
