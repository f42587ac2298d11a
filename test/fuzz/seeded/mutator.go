package seeded

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
)

// mutator makes inputs from a corpus, whose entries all have the same types.
type mutator struct {
	random *rand.Rand
	corpus []input
}

func newMutator(random *rand.Rand, corpus []input) *mutator {
	// A target may add its seeds in the order of a map, which must not change the mutations.
	sorted := slices.SortedFunc(slices.Values(corpus), func(a, b input) int {
		return strings.Compare(a.corpusFile(), b.corpusFile())
	})
	return &mutator{random: random, corpus: sorted}
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

// next returns an entry of the corpus with one to eight changes. Most inputs get few changes, so that
// they pass a reader's first checks.
func (m *mutator) next() input {
	in := pick(m.random, m.corpus).clone()
	for range pick(m.random, []int{1, 1, 1, 2, 2, 3, 4, 8}) {
		i := m.random.IntN(len(in))
		in[i] = m.mutate(in[i], pick(m.random, m.corpus)[i])
	}
	return in
}

// mutate returns a changed argument. The donor is the same argument of any entry, and supplies fragments.
func (m *mutator) mutate(arg, donor any) any {
	switch arg := arg.(type) {
	case []byte:
		return m.mutateBytes(arg, donor.([]byte))
	case string:
		return string(m.mutateBytes([]byte(arg), []byte(donor.(string))))
	case bool:
		return !arg
	}

	// What remains are numbers, and each conversion wraps around or rounds.
	number := reflect.ValueOf(arg)
	next := pick(m.random, boundaries)
	if m.random.IntN(2) == 0 {
		next = number.Convert(reflect.TypeFor[int64]()).Int() + m.random.Int64N(33) - 16
	}
	return reflect.ValueOf(next).Convert(number.Type()).Interface()
}

// boundaries are the numbers at which lengths and counts tend to overflow.
var boundaries = []int64{
	0, 1, -1, math.MaxInt8, math.MaxInt8 + 1, math.MaxUint8, math.MaxInt16, math.MaxUint16,
	math.MaxInt32, math.MinInt32, math.MaxUint32, math.MaxInt64, math.MinInt64,
}

// mutateBytes makes one change, and may overwrite data.
func (m *mutator) mutateBytes(data, donor []byte) []byte {
	start, end := m.span(len(data))
	switch m.random.IntN(8) {
	case 0: // Truncate.
		return data[:start]
	case 1: // Delete a span.
		return slices.Delete(data, start, end)
	case 2: // Repeat a span.
		return slices.Insert(data, start, slices.Repeat(data[start:end], 1+m.random.IntN(4))...)
	case 3: // Insert a fragment.
		return slices.Insert(data, start, m.fragment(donor)...)
	case 4: // Replace a span with a fragment.
		return slices.Replace(data, start, end, m.fragment(donor)...)
	case 5: // Overwrite with a fragment, so that all lengths and offsets stay.
		copy(data[start:], m.fragment(donor))
	case 6: // Flip a bit.
		if start < len(data) {
			data[start] ^= 1 << m.random.IntN(8)
		}
	default: // Add a little to a byte, or take a little away.
		if start < len(data) {
			data[start] += byte(m.random.IntN(9) - 4)
		}
	}
	return data
}

// span returns a range within a length, which is usually short and may be empty.
func (m *mutator) span(length int) (start, end int) {
	start = m.random.IntN(length + 1)
	longest := pick(m.random, []int{1, 4, 16, 256})
	return start, min(length, start+1+m.random.IntN(longest))
}

// fragment returns some bytes to put into an input. The caller must not change them.
func (m *mutator) fragment(donor []byte) []byte {
	boundary := pick(m.random, boundaries)
	switch m.random.IntN(8) {
	case 0:
		return []byte{byte(m.random.Uint32())}
	case 1:
		return binary.AppendUvarint(nil, uint64(boundary))
	case 2:
		return binary.AppendVarint(nil, boundary)
	case 3:
		width := pick(m.random, []int{1, 2, 4, 8})
		return binary.LittleEndian.AppendUint64(nil, uint64(boundary))[:width]
	default:
		start, end := m.span(len(donor))
		return donor[start:end]
	}
}
