//go:build linux

package main

import (
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/test/chaos/load"
	"github.com/sessionizer/sessionizer/test/chaos/oracle"
)

func TestEachWorkloadHasASingleAnswer(t *testing.T) {
	for _, w := range workloads {
		shape := load.Shape{Seed: 1, Rate: 100, Partitions: inputPartitions, Scattered: w.shuffles > 0}
		stream := shape.Visits(w.mix, shape.Events(w.preload()))
		input := oracle.NewInput(w.spec())
		for n := range shape.Events(w.preload() + time.Minute) {
			r := stream(n)
			if err := input.Add(oracle.Position{Partition: r.Partition, Offset: n}, r.Key, r.Value); err != nil {
				t.Fatalf("%s: %v", w.name, err)
			}
		}

		// With no output, all is lost.
		silent := outcome{workload: w, Verdict: input.Answer().Verdict()}
		if silent.Results.Lost < 500 || silent.Letters.Lost < 20 || silent.check(false) == nil {
			t.Errorf("%s gives only %d results and %d dead letters", w.name, silent.Results.Lost, silent.Letters.Lost)
		}
	}
}

func TestTheClockCannotMakeAnEventLate(t *testing.T) {
	for _, w := range workloads {
		needed := oracle.Gap + w.mix.Disorder() + load.Skew
		if w.idleness == soonIdle && w.lateness < needed {
			t.Errorf("%s needs a lateness of %v", w.name, needed)
		}
		if w.modelled && (w.idleness != neverIdle || w.shuffles > 0) {
			t.Errorf("the watermarks of %s depend on timing, so it cannot be modelled", w.name)
		}
	}
}

func TestAJobMustGiveTheAnswerAndMeetWhatItIsFor(t *testing.T) {
	for want, spoil := range map[string]func(*outcome){
		"":                                func(*outcome) {},
		"the results of job are not":      func(o *outcome) { o.Results.Lost++ },
		"the panes of job are not":        func(o *outcome) { o.Panes.Repeated++ },
		"the dead letters of job are not": func(o *outcome) { o.Letters.Wrong++ },
		"gives no panes to check":         func(o *outcome) { o.Panes.Expected = 0 },
		"job has met no late panes":       func(o *outcome) { delete(o.Sights, oracle.LatePane) },
		"job has met no outages":          func(o *outcome) { delete(o.Sights, outage) },
	} {
		some := oracle.Tally{Expected: 1}
		o := outcome{
			workload: workload{
				name:        "job",
				lateness:    time.Second,
				meets:       []oracle.Sight{oracle.LatePane},
				meetsInFull: []oracle.Sight{outage},
			},
			Verdict: oracle.Verdict{
				Results: some,
				Panes:   some,
				Letters: some,
				Sights:  oracle.Sights{oracle.LatePane: 1, outage: 1},
			},
		}
		spoil(&o)
		err := checkAll([]outcome{o}, true)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestShiftsShareTheJobsAndTheFaults(t *testing.T) {
	shifts, err := planShifts(&options{brokers: 3, workloads: workloads}, kindNames(), 5, 200)
	if err != nil {
		t.Fatal(err)
	}
	var jobs, faults int
	for i, s := range shifts {
		jobs += len(s.workloads)
		faults += s.faults
		if hasUntunedJob := i == len(shifts)-1; s.has(untunedOutage.name) != hasUntunedJob {
			t.Errorf("the shift of %v has the kinds %v", namesOf(s.workloads), s.names)
		}
	}
	if jobs != len(workloads) || faults != 200 {
		t.Errorf("the shifts have %d jobs and %d faults", jobs, faults)
	}

	if _, err := planShifts(&options{workloads: workloads[:2]}, []string{"outage"}, 4, 0); err == nil {
		t.Error("a run with no fault to inject is planned")
	}
}
