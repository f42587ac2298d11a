package value

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestAFloatHasItsShortestDigits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		x := float64(int64(random.Uint64())>>random.IntN(64)) / math.Pow10(random.IntN(9))
		if random.IntN(4) == 0 {
			x = math.Nextafter(x, 1)
		}
		if math.Abs(x) < 1e-6 {
			continue
		}
		want := strconv.FormatFloat(x, 'f', -1, 64)
		if got := Float(x).String(); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
