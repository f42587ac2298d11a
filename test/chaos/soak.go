//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/test/chaos/rig"
)

const (
	// The run is cut into windows. The first is the warm-up, and the second is compared with the last.
	windows          = 6
	samplesPerWindow = 100
	// tolerance is how far a peak may rise and count as flat.
	tolerance = 1.2
)

// soak is the mode that watches for growth.
type soak struct {
	duration time.Duration
	gauges   []*gauge
	window   int
}

type unit uint8

const (
	count unit = iota
	bytes
	// diskBytes is not judged. Kafka frees a disk a segment at a time, which can take hours.
	diskBytes
)

type gauge struct {
	name  string
	unit  unit
	peaks [windows]float64
}

func newSoak(flags *flag.FlagSet) *soak {
	s := &soak{}
	flags.DurationVar(&s.duration, "duration", 30*time.Minute, "how long the load lasts")
	return s
}

func (s *soak) prepare(*options) error {
	if s.duration < time.Minute {
		return errors.New("-duration must be a minute or more")
	}
	return nil
}

func (s *soak) run(ctx context.Context, t *trial) error {
	if err := t.addCheckedJobs(ctx, false); err != nil {
		return err
	}
	if err := t.launch(ctx); err != nil {
		return err
	}
	length := s.duration / windows
	for s.window = range windows {
		say("window %d of %d", s.window+1, windows)
		for end := time.Now().Add(length); time.Now().Before(end); {
			// An odd pause, so that the samples do not keep in step with a sawtooth.
			if err := errors.Join(s.sample(ctx, t), rig.Sleep(ctx, length/samplesPerWindow+137*time.Millisecond)); err != nil {
				return err
			}
		}
		if err := t.each(ctx, (*job).awaitProgress); err != nil {
			return err
		}
	}
	return errors.Join(s.report(), t.verify(ctx))
}

func (s *soak) note(name string, u unit, v float64) {
	for _, g := range s.gauges {
		if g.name == name {
			g.peaks[s.window] = max(g.peaks[s.window], v)
			return
		}
	}
	s.gauges = append(s.gauges, &gauge{name: name, unit: u})
	s.note(name, u, v)
}

func (s *soak) sample(ctx context.Context, t *trial) error {
	for _, j := range t.jobs {
		for _, r := range j.replicas {
			metrics, err := r.Metrics(ctx)
			if err != nil {
				return err
			}
			s.note(r.Name+" resident", bytes, metrics.Sum("process_resident_memory_bytes"))
			s.note(r.Name+" heap", bytes, metrics.Sum("go_memstats_heap_inuse_bytes"))
			s.note(r.Name+" goroutines", count, metrics.Sum("go_goroutines"))
		}
		for _, topic := range append(j.taskTopics()[1:], j.topic("journal")) {
			if err := s.sampleTopic(ctx, t.kafka, topic); err != nil {
				return err
			}
		}
	}
	used, err := t.redis.Info(ctx, "used_memory")
	keys, keysErr := t.redis.Info(ctx, "keys")
	s.note("Redis memory", bytes, float64(used))
	s.note("Redis keys", count, float64(keys))
	return errors.Join(err, keysErr)
}

func (s *soak) sampleTopic(ctx context.Context, kafka *rig.Kafka, topic string) error {
	var records, size, disk int64
	err := kafka.Scan(ctx, topic, func(r *kgo.Record) error {
		records = records + 1
		size = size + int64(len(r.Key)+len(r.Value))
		return nil
	})
	if err != nil {
		return err
	}
	dirs, err := kafka.Admin.DescribeBrokerLogDirs(ctx, 0, nil)
	dirs.EachPartition(func(p kadm.DescribedLogDirPartition) {
		if p.Topic == topic {
			disk += p.Size
		}
	})
	s.note(topic+" records", count, float64(records))
	s.note(topic+" bytes", bytes, float64(size))
	s.note(topic+" on one broker's disk", diskBytes, float64(disk))
	return err
}

func (s *soak) report() error {
	var unsteady []string
	out := newTable("peak of", "early", "last", "change", "")
	for _, g := range s.gauges {
		early := g.peaks[1]
		last := g.peaks[windows-1]
		verdict := "flat"
		switch {
		case g.unit == diskBytes:
			verdict = "not judged"
		case early == 0:
			verdict = "NOT SEEN"
			unsteady = append(unsteady, g.name)
		case last > tolerance*early:
			verdict = "GROWS"
			unsteady = append(unsteady, g.name)
		}
		out.row(g.name, g.unit.format(early), g.unit.format(last), fmt.Sprintf("%+.0f%%", 100*(last/early-1)), verdict)
	}
	if err := out.Flush(); err != nil || len(unsteady) == 0 {
		return err
	}
	return fmt.Errorf("not flat: %s", strings.Join(unsteady, ", "))
}

func (u unit) format(v float64) string {
	if u == count {
		return humanize.Comma(int64(v))
	}
	return humanize.IBytes(uint64(v))
}
