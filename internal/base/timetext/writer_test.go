package timetext_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
)

func TestAWriterWritesWhatAppendDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var writer timetext.Writer
	for _, around := range []int64{0, 1.8e15, -1e15, timetext.Earliest, timetext.Latest, math.MinInt64, math.MaxInt64} {
		for range 2000 {
			unit := int64(math.Pow10(random.IntN(12)))
			micros := around + (random.Int64N(4*timetext.Day)-2*timetext.Day)/unit*unit
			want := "at " + timetext.String(micros)
			if got := writer.Append([]byte("at "), micros); string(got) != want {
				t.Fatalf("%d gives %s, want %s", micros, got, want)
			}
		}
	}
}
