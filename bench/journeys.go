//go:build linux

package main

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
)

// These are the defaults of -only journeys, with which it takes a few minutes.
const (
	journeyEvents = 2_000_000
	journeyRounds = 3
)

// journeyQuery is plain sessions, or plain sessions with one feature more.
type journeyQuery struct {
	name, query string
	// target is the most CPU that the query may take, as a multiple of plain sessions'.
	target   float64
	expected digest
}

// journeyQueries holds the queries, with their results on one stream.
type journeyQueries struct{ plain, stitch, funnel, join, agent journeyQuery }

func newJourneyQueries(stream journeyStream, table string) journeyQueries {
	const (
		columns  = "SELECT anonymous_id AS who, count(*) AS events, sum(cents) AS cents"
		byDevice = " GROUP BY anonymous_id, SESSION('30m')"
	)
	devices := clicksByDevice(stream)
	return journeyQueries{
		plain: journeyQuery{
			name:     "Plain sessions",
			query:    columns + " FROM clicks" + byDevice,
			expected: devices.sessions(addNothing),
		},
		stitch: journeyQuery{
			name: "`STITCH`, then sessions",
			query: `SELECT person AS who, count(*) AS events, sum(cents) AS cents
				FROM STITCH(clicks, device => anonymous_id, user => user_id, reset_when => type = 'logout')
				GROUP BY person, SESSION('30m')`,
			target:   3,
			expected: devices.stitch().sessions(addNothing),
		},
		funnel: journeyQuery{
			name: "A funnel of four steps",
			query: columns + `, funnel(type = 'view', type = 'add_to_cart', type = 'checkout', type = 'purchase') AS steps
				FROM clicks` + byDevice,
			target:   1.5,
			expected: devices.sessions(addStep),
		},
		join: journeyQuery{
			name: "A join",
			query: columns + ", sum(p.price) AS worth FROM clicks AS c LEFT JOIN '" + table + "' AS p ON p.sku = c.sku" +
				byDevice,
			target:   1.4,
			expected: devices.sessions(addPrice),
		},
		agent: journeyQuery{
			name: "`user_agent`, where every agent is new",
			query: columns + ", count(*) FILTER (WHERE user_agent(agent).device = 'mobile') AS mobile FROM clicks" +
				byDevice,
			target:   3,
			expected: devices.sessions(addMobile),
		},
	}
}

// driver runs the binary over some events with the given settings, and passes each result to visit.
type driver func(ctx context.Context, settings []string, visit func(result []byte) error) (cost, error)

// workload returns a workload that runs the query, and checks its results.
func (q journeyQuery) workload(drive driver) *workload {
	measure := func(ctx context.Context) (cost, error) {
		var got digest
		c, err := drive(ctx, rig.Environ("QUERY="+q.query), got.addJSON)
		if err == nil && got != q.expected {
			err = fmt.Errorf("its %d sessions are not the model's %d", got.sessions, q.expected.sessions)
		}
		return c, err
	}
	return &workload{name: q.name, measure: measure}
}

// journeyInput is a stream in a file, with the queries and their results on it.
type journeyInput struct {
	*bench
	stream  journeyStream
	queries journeyQueries
	bytes   int64
}

func (b *bench) writeJourneys(suffix string, stream journeyStream, table string) (journeyInput, error) {
	input := journeyInput{
		bench:   b.withFile(suffix, stream.events).streamed(), // so that no sort is in the figures
		stream:  stream,
		queries: newJourneyQueries(stream, table),
	}
	var err error
	input.bytes, err = rig.WriteEvents(input.file, stream.records())
	return input, err
}

// runJourneys measures STITCH, a funnel, a join and user_agent against plain sessions.
func (b *bench) runJourneys(ctx context.Context) error {
	stream := journeyStream{events: b.events, scale: min(eventsPerGap, b.events/2)}
	table := b.file + ".products.csv"
	if err := stream.writeTable(table); err != nil {
		return err
	}
	whole, err := b.writeJourneys(".journeys", stream, table)
	if err != nil {
		return err
	}
	defer whole.removeFiles()
	// A run on one event shows what it costs to start, and to load the table.
	single, err := b.writeJourneys(".single", journeyStream{events: 1, scale: stream.scale}, table)
	if err != nil {
		return err
	}

	fmt.Printf("%d events of %d bytes, and a table of %d rows; %s, %d cores; the median of %d rounds\n\n",
		b.events, whole.bytes/int64(b.events)-1, stream.scale, runtime.Version(), runtime.NumCPU(), b.rounds)
	comparison := journeyComparison{bench: b, whole: whole.queries, single: single.queries}
	if err := comparison.compare(ctx, "in `replay`", whole.replayFile, single.replayFile); err != nil {
		return err
	}
	if !b.hasServers() {
		fmt.Print("With -kafka and -redis, the same is measured from Kafka to Kafka.\n\n")
		return nil
	}

	wholeTopic, err := whole.fillShuffled(ctx)
	if err != nil {
		return err
	}
	defer wholeTopic.close()
	singleTopic, err := single.fillShuffled(ctx)
	if err != nil {
		return err
	}
	defer singleTopic.close()
	return comparison.compare(ctx, "from Kafka to Kafka", wholeTopic.runToEnd, singleTopic.runToEnd)
}

// fillShuffled writes the events to a topic that a run shuffles, as it does by default. A device's events share a
// partition, so that those with one time keep the order that the model gives them.
func (j journeyInput) fillShuffled(ctx context.Context) (*kafkaBench, error) {
	k, err := j.fillKafka(ctx, j.stream.records(), rig.ByKey)
	if err != nil {
		return nil, err
	}
	k.shuffle = "auto"
	return k, nil
}

// journeyComparison compares the queries on the whole stream. It also runs two of them on the first event alone.
type journeyComparison struct {
	*bench
	whole, single journeyQueries
}

// compare runs the queries in turn, and prints a table of their costs.
func (c journeyComparison) compare(ctx context.Context, title string, onWhole, onSingle driver) error {
	plain := c.whole.plain.workload(onWhole)
	stitch := c.whole.stitch.workload(onWhole)
	funnel := c.whole.funnel.workload(onWhole)
	agent := c.whole.agent.workload(onWhole)
	join := c.whole.join.workload(onWhole)
	start := c.single.plain.workload(onSingle)
	startAndLoad := c.single.join.workload(onSingle)
	if err := c.takeTurns(ctx, []*workload{plain, stitch, funnel, agent, join, start, startAndLoad}); err != nil {
		return fmt.Errorf("%s: %w", title, err)
	}

	base := plain.median().cpu
	load := startAndLoad.median().cpu - start.median().cpu
	fmt.Printf("| %s | CPU-seconds | peak memory | against plain sessions | target |\n", title)
	fmt.Println("| --- | --: | --: | --: | --- |")
	fmt.Printf("| %s | %s | 1 | |\n", plain.name, costCells(plain, 0))
	printAgainstPlain(stitch.name, stitch, 0, base, c.whole.stitch.target)
	printAgainstPlain(funnel.name, funnel, 0, base, c.whole.funnel.target)
	printAgainstPlain(agent.name, agent, 0, base, c.whole.agent.target)
	printAgainstPlain("A join, once the table is loaded", join, load, base, c.whole.join.target)
	printAgainstPlain("A join, with the load", join, 0, base, c.whole.join.target)
	fmt.Printf("| The load alone | %s | | |\n\n", costCells(startAndLoad, start.median().cpu))
	fmt.Printf("Every run gave the model's results: %d sessions of devices, or %d of persons.\n\n",
		c.whole.plain.expected.sessions, c.whole.stitch.expected.sessions)
	return nil
}

// printAgainstPlain prints a workload's row. The time less is taken off its CPU.
func printAgainstPlain(name string, w *workload, less, plain time.Duration, target float64) {
	ratio := (w.median().cpu - less).Seconds() / plain.Seconds()
	fmt.Printf("| %s | %s | %.2f | at most %g: %s |\n",
		name, costCells(w, less), ratio, target, metOrMissed(ratio <= target))
}

// costCells returns two cells of a table: a workload's CPU less the given time, and its memory.
func costCells(w *workload, less time.Duration) string {
	seconds := func(c cost) float64 { return (c.cpu - less).Seconds() }
	return fmt.Sprintf("%.2f (%.2f to %.2f) | %d MiB",
		seconds(w.median()), seconds(w.costs[0]), seconds(w.costs[len(w.costs)-1]), w.median().peakBytes>>20)
}
