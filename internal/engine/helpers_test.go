package engine_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// newJob loads a job from settings, in which the event time is the field t unless they say otherwise. It also
// takes CAP=values/bytes, which replaces the cap of every collection.
func newJob(t testing.TB, settings ...string) *engine.Job {
	t.Helper()
	loaded, _, err := pipeline.Load(testbed.Environ(append([]string{"TIME=t", "WATERMARK_DELAY=5s"}, settings...)...))
	testbed.Must(t, err)
	for _, setting := range settings {
		var limit aggregate.Cap
		if _, err := fmt.Sscanf(setting, "CAP=%d/%d", &limit.Values, &limit.Bytes); err == nil {
			setCap(loaded.Job.Plan, limit)
		}
	}
	return &loaded.Job
}

func setCap(query *plan.Plan, limit aggregate.Cap) {
	for _, stage := range query.Stages {
		for i := range stage.Aggregates {
			stage.Aggregates[i].Cap = limit
		}
		for _, call := range stage.Over.Calls() {
			call.Cap = limit
		}
	}
}

// with returns some settings and then more, which override them.
func with(settings []string, more ...string) []string { return slices.Concat(settings, more) }

// output is an engine.Sink that keeps all it gets.
type output struct {
	results  []string
	keys     []string // one for each result
	rejected []string // offset:reason, or offset.event:reason
	letters  []deadLetter
	warned   []string // offset:concern subject value, with "row" for no offset
	counts   engine.Counts
}

// deadLetter is a rejected record. It borrows the headers and the key, which no Worker reuses.
type deadLetter struct {
	from   record.Partition
	record record.Record
}

func (l deadLetter) String() string { return fmt.Sprintf("%v %#v", l.from, l.record) }

func (o *output) Results(results *format.Results) {
	var records format.Records
	json.PlainEncoder{}.Encode(&records, results)
	for i := range results.Len() {
		object, _ := records.At(i)
		o.keys = append(o.keys, string(results.Key(i)))
		o.results = append(o.results, string(object))
	}
}

func (o *output) Reject(from record.Partition, rejected *record.Record, why record.Rejection) {
	origin := fmt.Sprint(rejected.Offset)
	if rejected.Event > 0 {
		origin += fmt.Sprint(".", rejected.Event)
	}
	o.rejected = append(o.rejected, origin+":"+string(why.Reason))

	letter := deadLetter{from: from, record: *rejected}
	letter.record.Value = slices.Clone(rejected.Value)
	o.letters = append(o.letters, letter)
}

func (o *output) Warn(_ record.Partition, about *record.Record, warning record.Warning) {
	origin := fmt.Sprint(about.Offset)
	if about.Offset == record.NoOffset {
		origin = "row"
	}
	text := origin + ":" + string(warning.Concern)
	if warning.Concern.IsLoss() {
		text += " " + warning.Subject
	}
	o.warned = append(o.warned, text+" "+warning.Excerpt())
}

// letterValues returns the value of each rejected record.
func (o *output) letterValues() []string {
	var values []string
	for _, letter := range o.letters {
		values = append(values, string(letter.record.Value))
	}
	return values
}

var (
	stampPattern = regexp.MustCompile(`,?("window":{[^}]*},)?("_id":"\w*",)?"_timestamp":"[^"]*"`)
	idPattern    = regexp.MustCompile(`"[0-9a-f]{32}"`)
)

// withoutStamps removes the window, the _id and the _timestamp from results.
func withoutStamps(results string) string { return stampPattern.ReplaceAllString(results, "") }

// summary returns the results, without their stamps and with ID for any other id, and then the rejections.
func (o *output) summary() string {
	all := strings.Join(slices.Concat(o.results, o.rejected), " ")
	return idPattern.ReplaceAllString(withoutStamps(all), "ID")
}

// changedBytes takes a checkpoint that is not kept, and returns its size.
func (d *driver) changedBytes() int { return len(d.state().AppendChanges(nil)) }

// baseBytes is changedBytes for a whole base, without the changes before it.
func (d *driver) baseBytes() int {
	d.changedBytes()
	d.state().BeginBase()
	d.state().SweepBase(math.MaxInt32)
	return d.changedBytes()
}

func (d *driver) checkWatermark(second int64) {
	d.t.Helper()
	if got := d.state().Watermark(); got != second*1e6 {
		d.t.Errorf("the watermark is %d µs, want %d s", got, second)
	}
}

// line returns an event with the key k and the time t.
func line(key string, second int64) string { return fmt.Sprintf(`{"k":%q,"t":%d}`, key, second) }

func manyLines(count int, line func(i int) string) []string {
	var lines []string
	for i := range count {
		lines = append(lines, line(i))
	}
	return lines
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// forSeeds runs a test with each seed in turn, in parallel with other tests. It stops at the first that fails.
func forSeeds(t *testing.T, seeds uint64, test func(*testing.T, *rand.Rand)) {
	t.Parallel()
	for seed := range seeds {
		test(t, seeded(seed))
		if t.Failed() {
			t.Fatalf("with seed %d", seed)
		}
	}
}
