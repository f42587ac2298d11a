package report

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"
)

var (
	engineTitles = map[Engine]string{
		Sessionizer:    "sessionizer",
		Flink:          "Flink's windows",
		FlinkProcess:   "Flink by hand",
		FlinkSQL:       "Flink SQL",
		Streams:        "Kafka Streams' windows",
		StreamsProcess: "Kafka Streams by hand",
		Other:          "the other binary",
		Reader:         "a consumer that only reads",
	}
	storeTitles    = map[Store]string{RocksDB: ", RocksDB"}
	workloadTitles = map[Workload]string{
		Direct:     "Direct",
		Shuffled:   "Shuffled",
		Rich:       "Rich aggregates",
		Nexmark:    "Nexmark query 11",
		TopN:       "Hopping Top-N",
		Hot:        "One hot key",
		Million:    "A million open sessions",
		TenMillion: "Ten million open sessions",
		Five:       "Shuffled, batches of five",
		Short:      "Direct, a short input",
		JSON:       "JSON",
		Avro:       "Avro",
		Protobuf:   "Protobuf",
		Function:   "JSON and a function",
	}
)

func (r *Results) title(w Workload) string {
	if w == LongCommit {
		return fmt.Sprintf("Direct, %g s commits", 10*r.Commit.Seconds())
	}
	return workloadTitles[w]
}

// Title returns the engine's name, and its store's unless that is the heap.
func (k Key) Title() string { return engineTitles[k.Engine] + storeTitles[k.Store] }

// String returns a line for a log.
func (r Run) String() string {
	if r.Outcome != Finished {
		return fmt.Sprintf("%s, %s: %s: %s", r.Workload, r.Title(), r.Outcome, r.Note)
	}
	line := fmt.Sprintf("%s, %s: %s events a CPU-second, in %s, with %s; the broker took %.1f s",
		r.Workload, r.Title(), rounded(rate(r.Events, r.CPU)), seconds(r.Wall), megabytes(r.PeakBytes),
		r.BrokerCPU.Seconds())
	if r.StartUp > 0 {
		line += "; reading after " + seconds(r.StartUp)
	}
	return line
}

// String returns the median, and the range if there is one.
func (s Spread) String() string {
	if s.Least == s.Most {
		return seconds(s.Median)
	}
	return fmt.Sprintf("%s (%.1f to %.1f)", seconds(s.Median), s.Least.Seconds(), s.Most.Seconds())
}

// String returns the bytes, with the numbers of sessions.
func (b Barrier) String() string {
	return fmt.Sprintf("%s bytes for %s changed of %s", rounded(float64(b.Bytes)), count(b.Changed), count(b.Open))
}

// headline returns the rate, or why there is none.
func (s Summary) headline() string {
	if s.Outcome != Finished {
		return string(s.Outcome)
	}
	return rounded(s.rate())
}

func count(n int) string { return humanize.Comma(int64(n)) }

// rounded keeps three significant digits of a whole number.
func rounded(x float64) string {
	unit := math.Pow(10, max(0, math.Floor(math.Log10(x))-2))
	return count(int(math.Round(x/unit) * unit))
}

// seconds and megabytes leave blank what was not measured.
func seconds(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func megabytes(n int64) string {
	if n == 0 {
		return ""
	}
	return count(int(math.Ceil(float64(n)/1e6))) + " MB"
}
