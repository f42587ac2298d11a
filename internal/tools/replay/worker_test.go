package replay_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// disorderedFile returns many chunks of records. Some are late, some tie in time, and from some point on some are bad.
func disorderedFile() string {
	var file strings.Builder
	random := rand.New(rand.NewPCG(3, 0))
	for i := range 12_000 {
		seconds := 1e9 + i/20 - random.IntN(4)
		if random.IntN(200) == 0 {
			seconds -= 300
		}
		if i > 5000 && random.IntN(300) == 0 {
			file.WriteString("{not JSON\n")
		}

		key := random.IntN(300)
		padding := strings.Repeat("x", random.IntN(2)*200)
		fmt.Fprintf(&file, `{"k":%d,"t":%d,"n":%d.1,"tags":["a","b","c%[3]d"],"pad":%q}`+"\n", key, seconds, i, padding)
	}
	return file.String()
}

func TestAnyNumberOfCoresGivesTheSameOutput(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	const (
		sessions = "QUERY=SELECT k, count(*) AS c, sum(n) AS s, last(n) AS l FROM e GROUP BY k, SESSION('10s')"
		unnested = "QUERY=SELECT k, first(tag) AS f, last(tag) AS l FROM e, UNNEST(tags) AS tag " +
			"GROUP BY k, TUMBLE('30s')"
		nullKeys = "QUERY=SELECT c, count(*) AS n " +
			"FROM (SELECT nullif(count(*), 2) AS c FROM e GROUP BY k, SESSION('10s')) GROUP BY c, SESSION('5s')"
	)
	file := disorderedFile()

	for name, settings := range map[string][]string{
		"sessions":      {sessions},
		"late panes":    {sessions, "ALLOWED_LATENESS=1m"},
		"stopping":      {sessions, "BAD_DATA=fail"},
		"unnested":      {unnested},
		"later rejects": {nullKeys},
	} {
		t.Run(name, func(t *testing.T) {
			outputOn := func(cores int) string {
				runtime.GOMAXPROCS(cores)
				o := runWith(t, append(settings, "TIME=t"), text(file), text(file[:1000]))
				stopped := o.err != nil
				if o.summary.Results < 10 || o.deadLetters.Len() == 0 || stopped != (name == "stopping") {
					t.Fatalf("got %v, %d bytes of dead letters, and %v", o.summary, o.deadLetters.Len(), o.err)
				}
				return fmt.Sprint(&o.results, &o.deadLetters, o.summary.Counts, o.err)
			}

			want := outputOn(1)
			for _, cores := range []int{2, 8} {
				if got := outputOn(cores); got != want {
					t.Errorf("%d cores gave %d bytes that differ from the %d of one core", cores, len(got), len(want))
				}
			}
		})
	}
}

func TestAFailureEndsAReplayWhoseInputStaysOpen(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	silent, writer := io.Pipe()
	defer writer.Close()

	o := run(t, engine.Fail, io.MultiReader(text(first+second+"{not JSON\n"), silent))
	testbed.Mentions(t, fmt.Sprint(o.err), "file1:3")
}
