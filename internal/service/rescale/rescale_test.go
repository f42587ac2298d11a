package rescale_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAGroupGetsAShuffleAndGoesUpAndDown(t *testing.T) {
	for name, query := range map[string]string{"sessions": sessions, "tiers": tiers} {
		t.Run(name, func(t *testing.T) {
			testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
				g := newGroup(b, query, "SHUFFLE=never", "SHUFFLE_PARTITIONS=2").feed(150).run()
				testbed.Mentions(t, g.set("SHUFFLE=auto").rescale(3),
					"open windows", "now has 3 partitions", "SESSIONIZER_SHUFFLE_PARTITIONS is 2")
				testbed.Mentions(t, g.leaveUnread(150, b.Shuffle()).rescale(5), "work in flight")
				g.leaveUnread(150, b.Shuffle()).rescale(2)
				testbed.Mentions(t, g.rescale(2), "nothing to do")
				g.conclude()
			})
		})
	}
}

func TestUnderShuffleNeverOnlyTheLaterShufflesChange(t *testing.T) {
	t.Parallel()
	g := newGroup(testbed.Embedded(t), tiers, "SHUFFLE=never").feed(200).run()
	g.leaveUnread(200, g.Shuffle()+"-2").rescale(3)
	if g.partitionsOf(g.Shuffle()) > 0 {
		t.Error("the input was given a shuffle")
	}
	g.rescale(1)
	g.conclude()
}

func TestARescaleNeedsEitherRedisOrTheJournal(t *testing.T) {
	t.Parallel()
	t.Run("no backup", func(t *testing.T) {
		t.Parallel()
		g := newGroup(testbed.Embedded(t), "STATE_BACKUP=false").feed(300).run()
		g.rescale(3)
		g.killRescale(1, after("moved"))
		g.rescale(1)
		for _, r := range g.Read(g.Journal()) {
			if holdsState(r) {
				t.Fatalf("the journal has %d bytes of state", len(r.Value))
			}
		}
		g.conclude()
	})
	t.Run("Redis is lost again and again", func(t *testing.T) {
		t.Parallel()
		g := newGroup(testbed.Embedded(t)).feed(300).run()
		for _, step := range []string{"mirrored", "moved"} {
			g.loseRedis()
			g.killRescale(3, after(step))
		}
		g.loseRedis()
		g.rescale(1)
		g.loseRedis()
		g.conclude()
	})
}

func TestARescaleOutlastsTheLossOfTheOffsetsAndOfRedis(t *testing.T) {
	t.Parallel()
	g := newGroup(testbed.Embedded(t)).feed(300).run()
	loseAllButTheJournal := func() {
		_, err := g.Admin.DeleteGroup(t.Context(), g.Group)
		testbed.Must(t, err)
		g.loseRedis()
	}
	g.killRescale(3, after("mirrored"))
	loseAllButTheJournal()
	refused(t, g.tryToRun(), "a rescale of the group has begun")
	_, err := g.tryToRescale(3)
	refused(t, err, "SESSIONIZER_ACCEPT=own-offsets")

	g.set("ACCEPT=own-offsets").rescale(3)
	loseAllButTheJournal()
	g.rescale(1)
	g.conclude()
}

func TestAddedPartitionsAreReadBeforeAndAfterARescale(t *testing.T) {
	t.Parallel()
	g := newGroupOn(testbed.Embedded(t), 1, tiers).feed(200).run()
	growInput := func(partitions int32) {
		_, err := g.Admin.UpdatePartitions(t.Context(), int(partitions), g.Input)
		testbed.Must(t, err)
		for i, r := range g.records[g.fed:][:100] {
			r.Partition = int32(i) % partitions
		}
		placer, err := kgo.NewClient(kgo.SeedBrokers(g.Kafka), kgo.DefaultProduceTopic(g.Input),
			kgo.RecordPartitioner(kgo.ManualPartitioner()))
		testbed.Must(t, err)
		defer placer.Close()
		testbed.Must(t, placer.ProduceSync(t.Context(), g.records[g.fed:][:100]...).FirstErr())
		g.fed += 100
	}

	growInput(3)
	refused(t, g.tryToRun(), "sessionizer rescale")
	g.rescale(4)
	g.run()
	growInput(4)
	g.rescale(1)
	growInput(5) // the journal has spare partitions now, which these must not take
	g.run().conclude()
}

func TestAShuffleThatWasGrownByHandIsMended(t *testing.T) {
	t.Parallel()
	g := newGroup(testbed.Embedded(t)).feed(200).run()
	g.leaveUnread(100, g.Shuffle())
	_, err := g.Admin.UpdatePartitions(t.Context(), 4, g.Shuffle())
	testbed.Must(t, err)
	refused(t, g.tryToRun(), "sessionizer rescale --partitions 4")
	g.rescale(4)
	g.conclude()
}

func TestASmallerShuffleKeepsItsSettings(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		const segmentBytes = "67108864"
		g := newGroup(b).feed(100).run()
		change := []kadm.AlterConfig{{Name: "segment.bytes", Value: new(segmentBytes)}}
		_, err := b.Admin.AlterTopicConfigs(t.Context(), change, b.Shuffle())
		testbed.Must(t, err)
		hasSetting := func() bool {
			described, _ := b.Admin.DescribeTopicConfigs(t.Context(), b.Shuffle())
			return len(described) > 0 && slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool {
				return c.Key == "segment.bytes" && c.MaybeValue() == segmentBytes
			})
		}
		testbed.Eventually(t, "the topic has the setting", hasSetting)

		g.killRescale(1, after("deleted"))
		g.rescale(1)
		if !hasSetting() {
			t.Error("the new topic lacks the setting")
		}
	})
}

func TestTheDrainReadsNoInputAndMovesNoTimeByTheClock(t *testing.T) {
	t.Parallel()
	for name, unread := range map[string]int{"at the end of the input": 0, "with input to read": 5} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := testbed.Embedded(t)
			g := newGroup(b).feed(20).run()
			sources := func() (all []string) {
				tasks, err := admin.Tasks(t.Context(), g.pipeline())
				testbed.Must(t, err)
				for _, task := range tasks[:2] {
					all = append(all, fmt.Sprint(task.Topic, *task.Offset, task.Watermark))
				}
				return all
			}
			before := sources()

			// Sources that have no offsets must be run, and a slow commit lets them run for long enough to become idle.
			g.feed(unread).set("IDLE_TIMEOUT=1ms", "ACCEPT=own-offsets")
			_, err := b.Admin.DeleteOffsets(t.Context(), b.Group, kadm.TopicsSet{b.Input: {0: {}, 1: {}}})
			testbed.Must(t, err)
			commits := 0
			b.FakeKafka.ControlKey(kmsg.EndTxn.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
				commits++
				if commits == 1 {
					b.FakeKafka.SleepControl(func() { time.Sleep(time.Second) })
				}
				return nil, nil, false
			})
			testbed.Mentions(t, g.rescale(3), "work in flight")
			testbed.SameLines(t, sources(), before)
		})
	}
}

func TestWithLittleRoomTheReceiversAreBuiltOneAtATime(t *testing.T) {
	t.Parallel()
	g := newGroup(testbed.Embedded(t), tiers, "SHUFFLE=never").feed(300).run().set("SHUFFLE=auto")
	g.memory = memory.Gauge{Limit: 64 << 20}
	used := g.memory.Budget()
	g.memory.Used = func(bool) int64 { return used }
	g.refusesToRescale(3, "does not fit in memory", "SESSIONIZER_MEMORY_LIMIT")

	used = g.memory.Budget() * 65 / 100
	g.rescale(3)
	g.leaveUnread(100, g.Shuffle()).rescale(2)
	g.conclude()
}

func TestARescaleRefusesWhatItCannotDo(t *testing.T) {
	t.Parallel()
	g := newGroup(testbed.Embedded(t), "SHUFFLE=never")
	g.refusesToRescale(3, "has no state to rescale")
	stop := g.feed(100).start()
	g.set("SHUFFLE=auto")
	_, err := g.tryToRescale(3)
	refused(t, err, "is running", "Stop every replica")
	stop()

	g.set("SHUFFLE=never").refusesToRescale(3, "no shuffle to rescale", "unset that")
	g.set("SHUFFLE=auto", tiers).refusesToRescale(3, "no longer fits")
	g.set(sessions, "INPUT_TOPICS="+g.Output, "OUTPUT_TOPIC=other").refusesToRescale(3, "last ran with")
	g.set("INPUT_TOPICS="+g.Input, "OUTPUT_TOPIC="+g.Output)

	g.CreateTopic(g.Shuffle(), 3, nil)
	g.Produce(&kgo.Record{Topic: g.Shuffle(), Value: []byte("theirs")})
	g.refusesToRescale(3, "something else has written to it")
	_, err = g.Admin.DeleteTopic(t.Context(), g.Shuffle())
	testbed.Must(t, err)

	g.rescale(3)
	g.set("SHUFFLE=never").refusesToRescale(2, "cannot lose that shuffle")
	refused(t, g.tryToRun(), "no group can lose one")
}

func TestStateThatCannotBeJoinedIsLeftAsItWas(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	g := newGroup(b, "SHUFFLE=never", "ALLOWED_LATENESS=1m",
		"QUERY=SELECT count(*) FROM e GROUP BY k, SESSION('10s')")
	event := func(partition int32, key string, second int) *kgo.Record {
		return &kgo.Record{Partition: partition, Value: fmt.Appendf(nil, `{"k":%q,"ts":%d}`, key, 1_700_000_000+second)}
	}
	b.Place(event(0, "a", 100))
	g.flush()
	b.Place(event(1, "b", 50), event(1, "c", 70))
	g.run().set("SHUFFLE=auto")

	g.refusesToRescale(1, "could get another _id", "--until-end --flush", "replicas can start as they were")
	g.flush()
	g.rescale(1)
}

func TestARescaleFindsOutFirstWhatTheClusterForbids(t *testing.T) {
	t.Parallel()
	var allowAll []kfake.ACL
	for _, kind := range []kmsg.ACLResourceType{
		kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup, kmsg.ACLResourceTypeTransactionalId,
	} {
		allowAll = append(allowAll, kfake.ACL{
			Resource: kind, Name: "*", Pattern: kmsg.ACLResourcePatternTypeLiteral,
			Operation: kmsg.ACLOperationAll, Allow: true,
		})
	}
	allowAll = append(allowAll, kfake.ACL{
		Resource: kmsg.ACLResourceTypeCluster, Name: "kafka-cluster", Pattern: kmsg.ACLResourcePatternTypeLiteral,
		Operation: kmsg.ACLOperationAlter, Allow: true,
	})
	b := testbed.Embedded(t, kfake.EnableACLs(), kfake.User("PLAIN", "ANONYMOUS", "unused", allowAll...))
	g := newGroup(b).feed(100).run()
	g.leaveUnread(100, b.Shuffle())

	b.FakeKafka.ControlKey(kmsg.DeleteTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.DeleteTopicsResponse)
		for _, topic := range request.(*kmsg.DeleteTopicsRequest).Topics {
			answer := kmsg.DeleteTopicsResponseTopic{Topic: topic.Topic, ErrorCode: kerr.TopicDeletionDisabled.Code}
			response.Topics = append(response.Topics, answer)
		}
		return response, nil, true
	})
	g.refusesToRescale(1, "TOPIC_DELETION_DISABLED")

	denial := kadm.NewACLs().Deny("User:ANONYMOUS").DenyHosts("*").Topics(b.Shuffle(), b.Journal())
	denial.ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpAlter, kadm.OpCreate)
	_, err := b.Admin.CreateACLs(t.Context(), denial)
	testbed.Must(t, err)
	g.refusesToRescale(3, "Alter on topic "+b.Shuffle(), "Alter on topic "+b.Journal(), "kafka-acls.sh")
	g.refusesToRescale(1, "Create on topic "+b.Shuffle())
}

func TestStateAndResetCopeWithAHalfDoneRescale(t *testing.T) {
	t.Parallel()
	for _, step := range []string{"mirrored", "deleted"} {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			g := newGroup(testbed.Embedded(t)).feed(300).run()
			g.killRescale(1, after(step))
			tasks, err := admin.Tasks(t.Context(), g.pipeline())
			testbed.Must(t, err)
			if tasks[0].RescalingTo != 1 {
				t.Errorf("the first task is %+v", tasks[0])
			}

			options := admin.ResetOptions{Out: io.Discard, Confirm: func() error { return nil }}
			testbed.Must(t, admin.Reset(t.Context(), g.pipeline(), options))
			if keys := g.Redis.Keys(t.Context(), g.Group+":*").Val(); len(keys) > 0 {
				t.Errorf("the reset has left %s", strings.Join(keys, ", "))
			}
			g.Output += "-again"
			g.conclude()
		})
	}
}

func TestLiveKeysFollowARescale(t *testing.T) {
	t.Parallel()
	b := testbed.Real(t)
	prefix := b.Group + ":live:"
	g := newGroup(b, "LIVE_PREFIX="+prefix, "SHUFFLE_PARTITIONS=3").feed(300).run()
	live := func() (all []string) {
		for _, key := range slices.Sorted(slices.Values(b.Redis.Keys(t.Context(), prefix+"*").Val())) {
			all = append(all, key+" "+b.Redis.Get(t.Context(), key).Val())
		}
		return all
	}
	before := live()
	if len(before) == 0 {
		t.Fatal("there is no live key")
	}

	g.rescale(2)
	testbed.SameLines(t, live(), before)
	g.run()
	testbed.SameLines(t, live(), before)
	g.leaveUnread(100, b.Shuffle()).rescale(1)
	g.conclude()
	testbed.SameLines(t, live(), nil)
}

func TestARescaleLeavesNoCopyOfAnErasedKey(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	const key = "someone-to-forget"
	g := newGroup(b, "FORGET_WHEN=type = 'forget'")
	event := func(kind string) *kgo.Record {
		return kgo.KeyStringRecord(key, `{"user_id":"`+key+`","ts":1735689600,"type":"`+kind+`"}`)
	}
	copies := func() (found int) {
		for _, name := range b.Redis.Keys(t.Context(), b.Group+":*").Val() {
			found += strings.Count(b.Redis.Get(t.Context(), name).Val(), key)
		}
		return found + strings.Count(strings.Join(b.Values(b.Journal()), ""), key)
	}
	g.records = []*kgo.Record{event("click"), event("forget")}
	g.feed(1).run().rescale(3)
	if copies() == 0 {
		t.Fatal("the key was not stored")
	}

	g.leaveUnread(1, b.Shuffle()).killRescale(1, after("mirrored"))
	g.rescale(2)
	if found := copies(); found > 0 {
		t.Errorf("Redis and the journal have the key %d times", found)
	}
}
