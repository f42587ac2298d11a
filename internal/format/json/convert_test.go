package json

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

func TestNumbersAreReadAsPackageValueReadsThem(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 0))
	forms := []string{"%[1]d", "-%[1]d", "%d.%d", "-%d.%02d", "%d.%d00", "%[1]de-3", "-%d.%dE+2"}
	r := NewBatchReader(selectionOf(SamplePaths[0]))
	for range 20_000 {
		whole := random.Uint64() >> random.IntN(72)
		fraction := random.Uint64() >> (24 + random.IntN(48))
		number := fmt.Sprintf(forms[random.IntN(len(forms))], whole, fraction)

		r.Read([][]byte{[]byte(`{"a":` + number + `}`)})
		read := &column.New(1)[0]
		r.AppendColumn(read, 0)
		if want := value.FromJSONNumber(number); read.At(0) != want || r.Value(0, 0) != want {
			t.Fatalf("%s is read as %#v and %#v, want %#v", number, read.At(0), r.Value(0, 0), want)
		}
	}
}
