package emit

import "testing"

func TestOnlyBatchesThatTheServiceReadsAgainAreKeptSmall(t *testing.T) {
	const large = 8 << 20
	p := NewProducer(Options{
		JournalTopic:  "journal",
		ShuffleTopics: []string{"shuffle", "narrow"},
		BatchBytes:    map[string]int32{"out": large, "journal": large, "shuffle": large, "narrow": 4096},
	})
	check := func(want map[string]int32) {
		t.Helper()
		for topic, bytes := range want {
			if got := p.fetchableBatchBytes(topic); got != bytes {
				t.Errorf("a batch for %s may have %d bytes, want %d", topic, got, bytes)
			}
		}
	}
	check(map[string]int32{"out": large, "journal": JournalBatchBytes, "shuffle": internalBatchBytes, "narrow": 4096})
	p.hasLargeRows = true
	check(map[string]int32{"journal": JournalBatchBytes, "shuffle": large})
}

func TestARequestHasRoomForTheLargestBatch(t *testing.T) {
	const large = 20 << 20
	p := NewProducer(Options{JournalTopic: "journal", BatchBytes: map[string]int32{"journal": large}})
	if got := p.requestBytes(); got != usualRequestBytes {
		t.Errorf("with small batches a request may have %d bytes", got)
	}
	p.options.BatchBytes["out"] = large
	if got := p.requestBytes(); got <= large {
		t.Errorf("with large batches a request may have %d bytes", got)
	}
}

func TestAWideDeadLetterTopicEnlargesRequestsOnlyAfterALargeLetter(t *testing.T) {
	const large = 8 << 20
	p := NewProducer(Options{DeadLetterTopic: "letters", BatchBytes: map[string]int32{"letters": large}})
	if got := p.requestBytes(); got != usualRequestBytes {
		t.Errorf("before a large letter a request may have %d bytes", got)
	}
	p.hasLargeLetters = true
	if got := p.requestBytes(); got <= large {
		t.Errorf("after a large letter a request may have %d bytes", got)
	}
}
