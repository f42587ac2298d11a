package task_test

import (
	"fmt"
	"time"
)

// clock returns the event time of live traffic: the seconds since the scene began.
func (g *group) clock() int { return int(g.now.Sub(newGroup().now) / time.Second) }

func (g *group) flow(durationText string, partitionNames []string) error {
	return g.every(time.Second, durationText, func() error {
		for _, name := range partitionNames {
			if err := g.produce(name, []string{fmt.Sprint("ada@", g.clock())}); err != nil {
				return err
			}
		}
		return nil
	})
}

// spam has a partition get a tombstone between each commit and the next observation.
func (g *group) spam(durationText, partitionName string) error {
	partitions, err := g.parsePartitions([]string{partitionName})
	if err != nil {
		return err
	}
	duration, err := time.ParseDuration(durationText)
	for range duration / time.Second {
		g.append(partitions[0], nil)
		g.now = g.now.Add(time.Second)
		for _, r := range g.replicas {
			r.process()
			r.set.Observe(g.observation(nil))
		}
		g.run(g.replicas...)
	}
	return err
}

// flowCoarsely is flow for one partition, with the clock's own time cut to the minute.
func (g *group) flowCoarsely(durationText, partitionName string) error {
	return g.every(time.Second, durationText, func() error {
		return g.produce(partitionName, []string{fmt.Sprint("ada@", g.now.Truncate(time.Minute).Unix())})
	})
}

func (g *group) drip(durationText, partitionName, what string) error {
	partitions, err := g.parsePartitions([]string{partitionName})
	if err != nil {
		return err
	}
	return g.every(20*time.Second, durationText, func() error {
		switch what {
		case "junk":
			g.append(partitions[0], []byte("oops"))
		case "tombstone":
			g.append(partitions[0], nil)
		default:
			return g.produce(partitionName, []string{what})
		}
		return nil
	})
}

// every calls produce at the start of each interval of a duration, while the replicas observe and run.
func (g *group) every(interval time.Duration, durationText string, produce func() error) error {
	duration, err := time.ParseDuration(durationText)
	if err != nil {
		return err
	}
	for range duration / interval {
		if err := produce(); err != nil {
			return err
		}
		g.run(g.replicas...)
		if err := g.wait(interval.String(), nil); err != nil {
			return err
		}
	}
	return nil
}
