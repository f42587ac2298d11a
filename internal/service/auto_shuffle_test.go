package service_test

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

const keptDirect = "began without a shuffle and keeps that"

// produceByTwoPartitioners writes one visit of four events for each of 200 users, to six partitions. The events are
// placed in turn as Java's client places a key, by Murmur2, and as librdkafka does, by CRC-32.
// It returns the sessions that a batch engine would find.
func produceByTwoPartitioners(b *testbed.Bed) (want []string) {
	const partitions = 6
	b.CreateTopic(b.Input, partitions, keptForever)
	for event := range 4 {
		var records []*kgo.Record
		for user := range 200 {
			r := at(fmt.Sprint("user-", user), time.Duration(event)*time.Minute)
			records = append(records, in(int32(crc32.ChecksumIEEE(r.Key)%partitions), r))
		}
		if event%2 == 0 {
			b.Produce(records...)
		} else {
			b.Place(records...)
		}
	}
	for user := range 200 {
		want = append(want, fmt.Sprintf("user-%d:4", user))
	}
	slices.Sort(want)
	return want
}

func sortedSessions(b *testbed.Bed) []string { return slices.Sorted(slices.Values(sessions(b))) }

func hasTopic(b *testbed.Bed, name string) bool {
	topics, err := b.Admin.ListTopics(b.T.Context())
	testbed.Must(b.T, err)
	return topics.Has(name)
}

// The two replicas start together, so they must also agree on the shuffle.
func TestTwoProducersWithDifferentPartitionersGiveEachUserOneSession(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		want := produceByTwoPartitioners(b)
		one := start(b, flush)
		other := start(b, flush)
		one.finish()
		other.finish()
		testbed.SameLines(t, sortedSessions(b), want)
	})
}

func TestAutoKeepsWhatAGroupHasEvenIfOnlyItsJournalIsLeft(t *testing.T) {
	const twoStages = "QUERY=SELECT 'all' AS key, sum(n) AS events FROM " +
		"(SELECT count(*) AS n FROM e GROUP BY _key, SESSION('30m')) GROUP BY TUMBLE('1d')"
	for name, c := range map[string]struct {
		partitions int32
		shuffle    string
		query      string
		want       []string
	}{
		"direct":                  {2, "never", "QUERY=", []string{"a:3"}},
		"only a later shuffle":    {2, "never", twoStages, []string{"all:3"}},
		"one partition, shuffled": {1, "always", "QUERY=", []string{"a:3"}},
	} {
		t.Run(name, func(t *testing.T) {
			testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
				b.CreateTopic(b.Input, c.partitions, keptForever)
				b.Produce(at("a", 0))
				start(b, untilEnd, c.query, "SHUFFLE="+c.shuffle).finish()

				b.Produce(at("a", 0))
				checked, err := check(b, c.query)
				testbed.Must(t, err)
				log := start(b, untilEnd, c.query).finish().log.String()
				isDirect := c.shuffle == "never"
				if strings.Contains(checked, keptDirect) != isDirect || strings.Contains(log, keptDirect) != isDirect {
					t.Errorf("the check wrote:\n%s", checked)
				}

				deleteOffsets(b)
				loseKeys(b)
				b.Produce(at("a", 0))
				start(b, flush, c.query, "ACCEPT=offsets").finish()
				testbed.SameLines(t, sessions(b), c.want)
				if hasTopic(b, b.Shuffle()) == isDirect {
					t.Error("the group has changed its path")
				}
			})
		})
	}
}

// A replica that holds only sources may be the first to commit. The next replica must not take
// the group for a direct one.
func TestAutoSeesAShuffleWhoseReceiversHaveNotCommitted(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 2, keptForever)
	start(b, untilEnd).finish()

	commits, err := b.Admin.FetchOffsets(t.Context(), b.Group)
	testbed.Must(t, err)
	deleteOffsets(b)
	deleteTopic(b, b.Journal())
	testbed.Must(t, b.Admin.CommitAllOffsets(t.Context(), b.Group, kadm.Offsets{b.Input: commits.Offsets()[b.Input]}))

	checked, err := check(b)
	testbed.Must(t, err)
	testbed.Mentions(t, checked, "events will be shuffled into 2 partitions")
}

func TestOnePartitionThatGrowsGetsItsShuffleOnlyByStartingAfresh(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	b.Produce(at("a", 0))
	start(b, untilEnd).finish()
	addPartitions(b, b.Input, 2)
	start(b, forever).refuses("SESSIONIZER_ACCEPT=partitions", "has no shuffle gets none unless `sessionizer rescale`")
	start(b, flush, "ACCEPT=partitions").finish().awaitLog(keptDirect)
	testbed.SameLines(t, sessions(b), []string{"a:1"})

	pipe, _, err := pipeline.Load(b.Environ())
	testbed.Must(t, err)
	var out strings.Builder
	testbed.Must(t, admin.Reset(t.Context(), pipe, admin.ResetOptions{Out: &out, Confirm: func() error { return nil }}))
	testbed.Mentions(t, out.String(), "The next run adds one, through topic "+b.Shuffle())

	produceTo(b, b.Input, 1, at("a", 0))
	start(b, flush).finish()
	testbed.SameLines(t, sessions(b), []string{"a:1", "a:2"})
}

func TestAGroupThatIsKeptDirectNeedsNoPermissionOnTheShuffle(t *testing.T) {
	t.Parallel()
	b := testbed.Secured(t)
	b.CreateTopic(b.Input, 2, keptForever)
	b.Produce(at("a", 0))
	start(b.Bed, untilEnd, "SHUFFLE=never").finish()
	b.Grant(documentedACLs(t, b.Group, "never")...)

	_, err := check(b.Bed, b.AsPlainUser()...)
	testbed.Must(t, err)
	if log := start(b.Bed, flush, b.AsPlainUser()...).finish().log.String(); strings.Contains(log, "ACL") {
		t.Error("the service asked for a permission")
	}
	testbed.SameLines(t, sessions(b.Bed), []string{"a:1"})
}
