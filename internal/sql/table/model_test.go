package table

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// written is a record of the model's topic.
type written struct {
	at, offset int64
	partition  int32
	key        string // the Kafka key, or "" for none
	field      string // "" for NULL
	payload    int
	isDeleted  bool
}

func (w written) compare(other written) int {
	return cmp.Or(cmp.Compare(w.at, other.at), cmp.Compare(w.partition, other.partition),
		cmp.Compare(w.offset, other.offset))
}

func (w written) record() record.Record {
	text := fmt.Sprintf(`{"field":%s,"payload":%d}`, cmp.Or(w.field, "null"), w.payload)
	if w.isDeleted {
		text = ""
	}
	rec := recordAt(w.at, w.key, text)
	rec.Offset = w.offset
	return rec
}

// model keeps every record of a topic, and answers by looking at them all.
type model struct {
	isByField bool
	rows      map[string][]written // in order
}

func (m *model) keyOf(w written) string {
	switch {
	case w.isDeleted:
		return ""
	case m.isByField:
		return w.field
	}
	return w.key
}

func (m *model) add(w written) {
	rowID := w.key
	if w.key == "" {
		rowID = "no key, " + m.keyOf(w)
	}
	m.rows[rowID] = append(m.rows[rowID], w)
	slices.SortFunc(m.rows[rowID], written.compare)
}

func (m *model) find(key string, at int64) string {
	var inForce, toCome []written
	for _, versions := range m.rows {
		seen := versions[0]
		for _, w := range versions {
			if w.at <= at {
				seen = w
			}
		}
		switch {
		case m.keyOf(seen) != key:
		case seen.at <= at:
			inForce = append(inForce, seen)
		default:
			toCome = append(toCome, seen)
		}
	}

	for _, matching := range [][]written{inForce, toCome} {
		if len(matching) > 0 {
			return strconv.Itoa(slices.MaxFunc(matching, written.compare).payload)
		}
	}
	return noMatch
}

func (m *model) liveRows() (count int) {
	for _, versions := range m.rows {
		if m.keyOf(versions[len(versions)-1]) != "" {
			count++
		}
	}
	return count
}

const (
	modelKeys  = 5
	modelTimes = 24
)

func randomWritten(r *rand.Rand, offset int) written {
	oneOf := func(n int) string {
		if r.IntN(10) == 0 {
			return ""
		}
		return strconv.Itoa(r.IntN(n))
	}
	w := written{
		at:        int64(offset/4 + r.IntN(8)),
		offset:    int64(offset),
		partition: r.Int32N(3),
		key:       oneOf(modelKeys),
		field:     oneOf(modelKeys - 1),
		payload:   r.IntN(4),
		isDeleted: r.IntN(5) == 0,
	}
	if r.IntN(20) == 0 {
		w.at = record.NoTime
	}
	return w
}

// Partitions are read in a random order, in batches of random sizes. With a horizon, an earlier event may be rejected
// instead, but it may never find anything else than the model does.
func TestTopicsEqualTheModel(t *testing.T) {
	rejected := 0
	for seed := range uint64(120) {
		r := rand.New(rand.NewPCG(seed, 0))
		m := &model{isByField: seed%2 == 0, rows: map[string][]written{}}
		table := newTable("t", "_key", "payload")
		if m.isByField {
			table = newTable("t", "field", "payload")
		}
		l := load(t, table)

		unread := make([][]written, 3)
		for offset := range 4 * (modelTimes - 8) {
			w := randomWritten(r, offset)
			unread[w.partition] = append(unread[w.partition], w)
		}

		latestHorizon := int64(beginning)
		for step := 0; len(slices.Concat(unread...)) > 0; step++ {
			partition := r.Int32N(3)
			var records []record.Record
			for _, w := range unread[partition][:min(r.IntN(6), len(unread[partition]))] {
				m.add(w)
				records = append(records, w.record())
			}
			unread[partition] = unread[partition][len(records):]
			if _, err := l.AddRecords(record.Partition{Number: partition}, records); err != nil {
				t.Fatal(err)
			}

			if r.IntN(4) == 0 {
				if seed%3 > 0 {
					l.horizon = int64(r.IntN(step + 1))
				}
				latestHorizon = max(latestHorizon, l.horizon)
				l.trimIfWorthwhile(l.cutoff(keyRetention), 1000, sampledVersions)
			}
			if r.IntN(8) == 0 {
				rejected += compareWithModel(t, seed, table, m, latestHorizon)
			}
		}
		rejected += compareWithModel(t, seed, table, m, latestHorizon)
	}
	if rejected == 0 {
		t.Error("no event was rejected, so no version was dropped")
	}
}

func compareWithModel(t *testing.T, seed uint64, table *Table, m *model, horizon int64) (rejected int) {
	t.Helper()
	var events []event
	for key := range modelKeys {
		for at := range int64(modelTimes) {
			events = append(events, eventAt(at, strconv.Itoa(key)))
		}
	}

	completeFrom := table.current.Load().history.gaps.latest
	for i, got := range newReader(table).read(events...) {
		e := events[i]
		if got == string(record.Late) && e.at < horizon && e.at < completeFrom {
			rejected++
		} else if want := m.find(e.key[0].String(), e.at); got != want {
			t.Fatalf("seed %d: key %s at %d finds %s, want %s, in %+v", seed, e.key[0], e.at, got, want, m.rows)
		}
	}
	if stats := table.Stats(); stats.Rows != m.liveRows() {
		t.Fatalf("seed %d: the table has %d rows, want %d", seed, stats.Rows, m.liveRows())
	}
	return rejected
}

func TestFilesEqualAMap(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	values := []string{`null`, `true`, `0`, `-7`, `123456789012`, `4.350`, `""`, `"é"`, `{"a":[1]}`}
	values = append(values, fmt.Sprintf(`"%0200d"`, 1), fmt.Sprintf(`"%040000d"`, 1))
	randomValue := func() string { return values[min(r.IntN(len(values)), r.IntN(2*len(values)))] }
	randomKey := func() [2]string {
		return [2]string{strconv.Itoa(r.IntN(60)), fmt.Sprintf(`"%0*d"`, r.IntN(3)*70, r.IntN(20))}
	}

	want := map[[2]string]string{}
	var texts []string
	for len(want) < chunkRows+100 {
		if key := randomKey(); want[key] == "" {
			x := randomValue()
			y := values[r.IntN(len(values)-1)]
			want[key] = x + "," + y
			texts = append(texts, fmt.Sprintf(`{"a":%s,"b":%s,"x":%s,"y":%s}`, key[0], key[1], x, y))
		}
	}
	table := newTable("t.jsonl", "a b", "x y")
	load(t, table, lines(texts...)...)

	reader := newReader(table)
	for _, size := range []int{1, 5, 700} {
		var events []event
		var keys [][2]string
		for range size {
			key := randomKey()
			keys = append(keys, key)
			events = append(events, eventAt(0, key[0], key[1]))
		}
		for i, got := range reader.read(events...) {
			if got != cmp.Or(want[keys[i]], noMatch) {
				t.Fatalf("%v finds %.100s, want %.100s", keys[i], got, want[keys[i]])
			}
		}
	}
}

// depth returns how many versions the longest path from a root has.
func (t *tree) depth(root uint32) int {
	if root == 0 {
		return 0
	}
	return 1 + max(t.depth(t.linksOf(root).older), t.depth(t.linksOf(root).newer))
}

func TestTreesStayShallowInAnyOrder(t *testing.T) {
	const versions = 1 << 12
	orders := map[string]func(i int64) int64{
		"rising":      func(i int64) int64 { return i },
		"falling":     func(i int64) int64 { return versions - i },
		"equal":       func(int64) int64 { return 5 },
		"alternating": func(i int64) int64 { return versions + i*(1-i%2*2) },
	}
	for name, timeOf := range orders {
		h := newTopicContents(false).history
		packed := string(appendText(nil, "shared"))
		for i := range int64(versions) {
			h.add(0, &change{rowID: "one", packed: packed, from: timeOf(i)})
		}

		byRow := h.order.depth(h.rows.Find(0, "one").Slot)
		byKey := h.matcher.order.depth(h.contents.index.Guess(slab.Hash("shared")))
		if min(byRow, byKey) < 12 || max(byRow, byKey) > 36 {
			t.Errorf("%s: %d versions make trees of the depths %d and %d", name, versions, byRow, byKey)
		}
	}
}
