package replay_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// untidy returns many chunks of records, among them late ones, ties in time, and from some point on bad ones.
func untidy() string {
	var file strings.Builder
	random := rand.New(rand.NewPCG(3, 0))
	for i := range 12_000 {
		t := i/20 - random.IntN(4)
		if random.IntN(200) == 0 {
			t -= 300
		}
		if i > 5000 && random.IntN(300) == 0 {
			file.WriteString("{not JSON\n")
		}
		fmt.Fprintf(&file, `{"k":%d,"t":%d,"n":%d.1,"tags":["a","b","c%d"],"pad":"%s"}`+"\n", random.IntN(300), 1e9+t, i, i, strings.Repeat("x", random.IntN(2)*200))
	}
	return file.String()
}

func TestAnyNumberOfCoresGivesTheSameOutput(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	file := untidy()
	const sessions = "QUERY=SELECT k, count(*) AS c, sum(n) AS s, last(n) AS l FROM e GROUP BY k, SESSION('10s')"
	for name, settings := range map[string][]string{
		"sessions":      {sessions},
		"late panes":    {sessions, "ALLOWED_LATENESS=1m"},
		"stopping":      {sessions, "BAD_DATA=fail"},
		"unnested":      {"QUERY=SELECT k, first(tag) AS f, last(tag) AS l FROM e, UNNEST(tags) AS tag GROUP BY k, TUMBLE('30s')"},
		"later rejects": {"QUERY=SELECT c, count(*) AS n FROM (SELECT nullif(count(*), 2) AS c FROM e GROUP BY k, SESSION('10s')) GROUP BY c, SESSION('5s')"},
	} {
		t.Run(name, func(t *testing.T) {
			var outcomes []string
			for _, cores := range []int{1, 2, 8} {
				runtime.GOMAXPROCS(cores)
				o := runWith(t, append(settings, "TIME=t"), text(file), text(file[:1000]))
				if o.summary.Results < 10 || o.letters.Len() == 0 || (o.err != nil) != (name == "stopping") {
					t.Fatalf("%d results, %d bytes of dead letters, and %v", o.summary.Results, o.letters.Len(), o.err)
				}
				outcomes = append(outcomes, fmt.Sprint(&o.results, &o.letters, o.summary.Counts, o.err))
			}
			if outcomes[0] != outcomes[1] || outcomes[0] != outcomes[2] {
				t.Errorf("the outputs differ; they have %d, %d and %d bytes", len(outcomes[0]), len(outcomes[1]), len(outcomes[2]))
			}
		})
	}
}

func TestAFailureEndsAReplayWhoseInputStaysOpen(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	silent, writer := io.Pipe()
	defer writer.Close()
	o := runWith(t, []string{"KEY=k", "TIME=t", "GAP=10s", "BAD_DATA=fail"}, io.MultiReader(text(first+second+"{not JSON\n"), silent))
	testbed.Mentions(t, fmt.Sprint(o.err), "file1:3")
}
