package load

import (
	"reflect"
	"testing"

	"github.com/sessionizer/sessionizer/test/chaos/oracle"
)

func TestVisitsAreRepeatableAndHaveASingleAnswer(t *testing.T) {
	for _, scattered := range []bool{false, true} {
		shape := Shape{
			Seed:       1,
			Rate:       1000,
			Partitions: 6,
			Scattered:  scattered,
		}
		stream := shape.Visits(5000)
		input := oracle.NewInput()
		for n := range int64(10_000) {
			record := stream(n)
			if !reflect.DeepEqual(record, stream(n)) {
				t.Fatalf("record %d differs from one call to the next", n)
			}
			at := oracle.Position{Partition: record.Partition, Offset: n}
			if err := input.Add(at, record.Key, record.Value); err != nil {
				t.Fatal(err)
			}
		}

		sessions, letters := input.Answer().Tallies()
		if sessions.Expected < 1000 || letters.Expected < 20 {
			t.Errorf("the stream gives only %d sessions and %d dead letters", sessions.Expected, letters.Expected)
		}
	}
}
