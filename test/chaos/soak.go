//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/test/chaos/rig"
)

const (
	// The run is cut into periods. The first is the warm-up, and the second is compared with the last.
	periods          = 6
	samplesPerPeriod = 100
	// tolerance is how far a peak may rise and count as flat.
	tolerance = 1.2
)

// soak is the mode that watches for growth.
type soak struct {
	duration time.Duration
	gauges   []*gauge
	period   int // the index of the present period
}

// unit says what a gauge measures.
type unit uint8

const (
	count unit = iota
	bytes
	// diskBytes is not judged. Kafka frees a disk a segment at a time, which can take hours.
	diskBytes
)

// gauge is a quantity that must not grow.
type gauge struct {
	name  string
	unit  unit
	peaks [periods]float64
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

func (s *soak) run(ctx context.Context, h *harness) error {
	if err := h.addCheckedJobs(ctx, h.workloads, false); err != nil {
		return err
	}
	if err := h.launch(ctx); err != nil {
		return err
	}

	for period := range periods {
		s.period = period
		logf("period %d of %d", period+1, periods)
		if err := s.samplePeriod(ctx, h); err != nil {
			return err
		}
		if err := h.forEachJob(ctx, (*job).awaitProgress); err != nil {
			return err
		}
	}
	growthErr := s.report()
	outcomes, err := h.judge(ctx)
	return errors.Join(growthErr, err, printOutcomes(outcomes), checkAll(outcomes, false))
}

func (s *soak) samplePeriod(ctx context.Context, h *harness) error {
	length := s.duration / periods
	// The pause is uneven, so that the samples do not keep in step with a sawtooth.
	pause := length/samplesPerPeriod + 137*time.Millisecond
	end := time.Now().Add(length)
	for time.Now().Before(end) {
		if err := s.sample(ctx, h); err != nil {
			return err
		}
		if err := rig.Sleep(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

// note raises a gauge's peak in the present period. The first sample of a name creates its gauge.
func (s *soak) note(name string, u unit, sample float64) {
	i := slices.IndexFunc(s.gauges, func(g *gauge) bool { return g.name == name })
	if i < 0 {
		i = len(s.gauges)
		s.gauges = append(s.gauges, &gauge{name: name, unit: u})
	}
	peak := &s.gauges[i].peaks[s.period]
	*peak = max(*peak, sample)
}

func (s *soak) sample(ctx context.Context, h *harness) error {
	for _, j := range h.jobs {
		for _, r := range j.replicas {
			metrics, err := r.Metrics(ctx)
			if err != nil {
				return err
			}
			s.note(r.Name+" resident", bytes, metrics.Sum("process_resident_memory_bytes"))
			s.note(r.Name+" heap", bytes, metrics.Sum("go_memstats_heap_inuse_bytes"))
			s.note(r.Name+" goroutines", count, metrics.Sum("go_goroutines"))
		}
		shuffles := j.taskTopics()[1:]
		for _, topic := range append(shuffles, j.topic("journal")) {
			if err := s.sampleTopic(ctx, h.kafka, topic); err != nil {
				return err
			}
		}
	}

	used, err := h.redis.Info(ctx, "used_memory")
	keys, keysErr := h.redis.Info(ctx, "keys")
	s.note("Redis memory", bytes, float64(used))
	s.note("Redis keys", count, float64(keys))
	return errors.Join(err, keysErr)
}

func (s *soak) sampleTopic(ctx context.Context, kafka *rig.Kafka, topic string) error {
	var records, size, disk int64
	err := kafka.Scan(ctx, topic, func(r *kgo.Record) error {
		records++
		size += int64(len(r.Key) + len(r.Value))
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
		last := g.peaks[periods-1]
		trend := "flat"
		switch {
		case g.unit == diskBytes:
			trend = "not judged"
		case early == 0:
			trend = "NOT SEEN"
			unsteady = append(unsteady, g.name)
		case last > tolerance*early:
			trend = "GROWS"
			unsteady = append(unsteady, g.name)
		}
		change := fmt.Sprintf("%+.0f%%", 100*(last/early-1))
		out.row(g.name, g.unit.format(early), g.unit.format(last), change, trend)
	}

	if err := out.Flush(); err != nil {
		return err
	}
	if len(unsteady) > 0 {
		return fmt.Errorf("not flat: %s", strings.Join(unsteady, ", "))
	}
	return nil
}

func (u unit) format(v float64) string {
	if u == count {
		return humanize.Comma(int64(v))
	}
	return humanize.IBytes(uint64(v))
}
