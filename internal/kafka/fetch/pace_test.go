package fetch

import (
	"hash/crc32"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/batch"
)

func TestLiveRecordsGatherUntilJustBeforeEachCommit(t *testing.T) {
	const (
		interval  = 500 * time.Millisecond
		linger    = 25 * time.Millisecond
		roundTrip = time.Millisecond
	)
	now := time.Unix(0, 0)
	var p pace
	p.noteAdded(now)
	for commit := range 20 {
		due := time.Unix(0, 0).Add(time.Duration(commit+1) * interval)
		fetches := 0
		for fetches == 0 && commit == 0 || p.nextFetch(linger, due).Before(due) {
			began := now
			if !p.gatherFrom.IsZero() {
				began = p.nextFetch(linger, due)
			}
			now = began.Add(roundTrip)
			p.noteAnswer(&fetch{began: began, maxBytes: 1 << 20, received: 1000}, true, now)
			fetches++
		}
		if unseen := due.Sub(now); unseen > 2*commitLead || commit > 5 && fetches != 2 {
			t.Errorf("commit %d comes after %d fetches, and %s after the last", commit, fetches, unseen)
		}
	}

	if gather := p.nextFetch(linger, time.Time{}).Sub(now); gather != linger {
		t.Errorf("with no commit in sight, records gather for %s", gather)
	}
	p.noteAnswer(&fetch{began: now, maxBytes: 1 << 20, received: 1 << 19}, true, now)
	if gather := p.nextFetch(linger, now.Add(interval)).Sub(now); gather > 0 {
		t.Errorf("after a large fetch, records gather for %s", gather)
	}
}

func TestFetchesShrinkUnderAQuotaOnBytesAndGrowBack(t *testing.T) {
	now := time.Unix(0, 0)
	s := sizer{maxBytes: 4 << 20}
	for _, step := range []struct {
		wait time.Duration
		want int32
	}{{time.Second, 4 << 20}, {7 * time.Second, 512 << 10}, {time.Hour, minFetchBytes}} {
		s.note(step.wait, now)
		if s.bytes() != step.want {
			t.Errorf("after a wait of %s a fetch has %d bytes, want %d", step.wait, s.bytes(), step.want)
		}
		now = now.Add(step.wait)
	}

	for range 180 {
		now = now.Add(time.Second)
		s.note(0, now)
	}
	if s.bytes() != 4<<20 {
		t.Errorf("three minutes after the quota a fetch has %d bytes", s.bytes())
	}
}

func FuzzResponse(f *testing.F) {
	name := record.Partition{Topic: "clicks", Number: 1}
	answer := kmsg.NewFetchResponseTopicPartition()
	answer.Partition = name.Number
	message := kmsg.MessageV1{Magic: 1, Value: []byte("{}")}
	message.MessageSize = int32(len(message.AppendTo(nil)) - 12)
	message.CRC = int32(crc32.ChecksumIEEE(message.AppendTo(nil)[16:]))
	answer.RecordBatches = message.AppendTo(nil)
	twice := []kmsg.FetchResponseTopicPartition{answer, answer}
	topics := []kmsg.FetchResponseTopic{{Topic: name.Topic, Partitions: twice}}
	for _, version := range []int16{4, 11, 13} {
		f.Add((&kmsg.FetchResponse{Version: version, Topics: topics}).AppendTo(nil), version)
	}

	f.Fuzz(func(t *testing.T, body []byte, version int16) {
		response := &kmsg.FetchResponse{Version: version}
		if response.ReadFrom(body) != nil {
			return
		}
		a := &ask{name: name}
		planned := &fetch{asks: []*ask{a}}
		planned.read(response, map[record.Partition]*ask{name: a}, batch.NewUnpacker(batch.Limits{}))
		if a.run != nil && (a.err != nil || a.answer.Partition != name.Number || a.extent.End <= a.offset) {
			t.Errorf("partition %d gave a run up to offset %d: %v", a.answer.Partition, a.extent.End, a.err)
		}
	})
}
