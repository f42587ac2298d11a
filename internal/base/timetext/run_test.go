package timetext

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestRunsAgreeWithTheirFormat(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 0))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	var text []byte
	offsets := []int32{0}
	for range 20_000 {
		start := len(text)
		text = append(text, pick("2026-03-01T", "2024-02-29 ", "0001-01-01T", "9999-12-31T", "2026-10-25T")...)
		text = append(text, pick("00:00:00", "23:59:59", "02:19:50", "19:48:37")...)
		text = append(text, ".1234567891"[:random.IntN(12)]...)
		text = append(text, pick("Z", "Z", "", "", "+01:00", "-0930", "UTC", "[Asia/Tokyo]")...)
		if random.IntN(3) == 0 {
			const alphabet = "0123469/:;. -Z\x00\xb0\xff"
			text[start+random.IntN(len(text)-start)] = alphabet[random.IntN(len(alphabet))]
		}
		offsets = append(offsets, int32(len(text)))
	}

	for _, format := range []Format{{}, Format{}.In(zoneNamed(t, "Europe/Paris"))} {
		reader := NewReader(format)
		times := make([]int64, len(offsets)-1)
		total := 0
		for row := 0; row < len(times); row++ {
			read := reader.ReadRun(times[row:], offsets[row:], text)
			for range read {
				s := string(text[offsets[row]:offsets[row+1]])
				if want, ok := format.Read(s); !ok || want.First != times[row] || want.Second != times[row] {
					t.Fatalf("%q is read as %d; want %v, %t", s, times[row], want, ok)
				}
				row++
			}
			total += read
		}
		if total < len(times)/3 {
			t.Errorf("the runs have only %d times", total)
		}
	}
}

func TestAColumnOfEpochsAgreesWithItsFormat(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 0))
	edges := []int64{0, 1e11, 1e14, 1e17, Latest / Second, Latest / Millisecond, Latest, math.MaxInt64, -1e11}
	for _, name := range []string{"auto", "unix_s", "unix_ms", "unix_us", "unix_ns", "%Y%m%d"} {
		format, err := ParseFormat(name)
		if err != nil {
			t.Fatal(err)
		}
		read := 0
		for range 500 {
			edge := edges[random.IntN(len(edges))]
			numbers := []int64{edge + random.Int64N(5) - 2, edge + random.Int64N(5) - 2}
			times := make([]int64, len(numbers))
			if !format.ReadEpochs(times, numbers) {
				continue
			}
			read++
			for i, n := range numbers {
				if want, ok := format.ReadInt(n); !ok || want.First != times[i] {
					t.Fatalf("%s reads %d as %d; want %v, %t", name, n, times[i], want, ok)
				}
			}
		}
		if (read == 0) != format.IsPattern() {
			t.Errorf("%s read %d columns", name, read)
		}
	}
}
