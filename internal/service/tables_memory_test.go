package service_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/service"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// Under tablesLimit, the tables may take 1.8 MiB. That is about 1,800 of these rows.
const (
	tablesLimit = 8 << 20
	tooManyRows = 5000
)

var padding = strings.Repeat(" ", 1000)

func underTablesLimit(options service.Options) service.Options {
	options.Memory = memory.Gauge{Limit: tablesLimit, Used: func(bool) int64 { return 0 }}
	return options
}

// paddedQuery keeps a plan whole, and gives it without its padding.
func (p plans) paddedQuery() string {
	return strings.Replace(p.query, "p.plan", "trim(p.plan) AS plan", 1)
}

// writeHistory gives ada a version for each hour, whose plan is that hour.
func (p plans) writeHistory() {
	var rows []*kgo.Record
	for hour := range tooManyRows {
		rows = append(rows, p.row("ada", fmt.Sprint(hour, padding), time.Duration(hour)*time.Hour))
	}
	p.Produce(rows...)
}

func TestATableThatCannotFitIsRefusedAtTheStartOrLater(t *testing.T) {
	t.Parallel()
	p := newPlans(testbed.Embedded(t))
	running := start(p.Bed, underTablesLimit(forever), p.query).awaitReady()
	var rows []*kgo.Record
	for i := range tooManyRows {
		rows = append(rows, p.row(fmt.Sprint(i), padding, 0))
	}
	p.Produce(rows...)

	refusal := []string{"the table " + p.topic + " does not fit", "limit of 8.0 MiB", "Raise SESSIONIZER_MEMORY_LIMIT"}
	running.refuses(refusal...)
	start(p.Bed, underTablesLimit(forever), p.query).refuses(refusal...)

	path := testbed.File(t, "plans.csv", "u,plan\nada,pro\n")
	var gauge setGauge
	gauge.percent.Store(60)
	query := fmt.Sprintf(`QUERY=SELECT p.plan FROM e JOIN '%s' AS p ON p.u = e.u`, path)
	start(p.Bed, gauge.options(forever, tablesLimit), query).refuses("fit in memory", refusal[2])
}

func TestOldVersionsAreDroppedWhileLoadingAndAStragglerIsLate(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		p := newPlans(b)
		p.writeHistory()

		// A new group has no watermark, so its first events stand in. After that its commits do.
		b.Produce(visit("ada", 4990*time.Hour))
		start(b, underTablesLimit(untilEnd), p.paddedQuery()).finish()
		b.Produce(visit("ada", 4991*time.Hour), visit("ada", 10*time.Hour))
		start(b, underTablesLimit(untilEnd), p.paddedQuery()).finish()

		p.expect("ada 4990", "ada 4991")
		letters := b.Read(b.DeadLetters())
		if len(letters) != 1 || !strings.Contains(fmt.Sprintf("%s", letters[0].Headers), p.topic) {
			t.Errorf("the dead letters are %v", letters)
		}
	})
}

func TestAGroupWithNothingToReadDropsTheVersionsThatDoNotFit(t *testing.T) {
	t.Parallel()
	p := newPlans(testbed.Embedded(t))
	p.writeHistory()
	r := start(p.Bed, underTablesLimit(forever), p.paddedQuery()).awaitReady()
	r.awaitLog("no event has come yet")

	p.Produce(visit("ada", time.Since(epoch)))
	p.expect(fmt.Sprint("ada ", tooManyRows-1))
}

func TestVersionsAreKeptForThePartitionThatIsFurthestBehind(t *testing.T) {
	t.Parallel()
	p := newPlans(testbed.Embedded(t))
	p.writeHistory()
	produceTo(p.Bed, p.Input, 0, visit("ada", 4990*time.Hour))
	produceTo(p.Bed, p.Input, 1, visit("ada", 4500*time.Hour))
	start(p.Bed, underTablesLimit(untilEnd), p.paddedQuery()).finish()
	produceTo(p.Bed, p.Input, 1, visit("ada", 4501*time.Hour))
	start(p.Bed, underTablesLimit(untilEnd), p.paddedQuery()).finish()

	p.expect("ada 4990", "ada 4500", "ada 4501")
}
