package decode_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

// randomRecords returns records that each have some of a few members. About one in 300 is odd.
func randomRecords(random *rand.Rand, count int) (records []record.Record) {
	members := []string{`"a":1`, `"a":"é"`, `"a":null`, `"b":-7`, `"b":2.5`, `"t":{"a":3}`, `"t":null`, `"t":[4]`}
	random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	for i := range count {
		chosen := slices.DeleteFunc(slices.Clone(members[:3]), func(string) bool { return random.IntN(3) == 0 })
		rec := record.Record{
			Key:     fmt.Append(nil, "é", i),
			Value:   []byte("{" + strings.Join(chosen, ",") + "}"),
			Headers: []record.Header{{Key: "h", Value: []byte{byte(i)}}},
			Offset:  int64(i),
			Time:    int64(i) - 1,
		}
		switch random.IntN(1500) {
		case 0:
			rec.Value = nil
		case 1:
			rec.Value = rec.Value[:len(rec.Value)-1]
		case 2:
			rec.Value = []byte("[]")
		case 3:
			rec.Key = nil
		case 4:
			rec.Key = rec.Key[:1]
		}
		records = append(records, rec)
	}
	return records
}

// A decoder that decodes keys reads one record after another. Here it also gets only one record for each batch.
func TestABatchOfJSONAgreesWithItsRecordsAlone(t *testing.T) {
	fields := append(formattest.Fields("a", "b", "t.a", "*"),
		format.Field{Path: format.Path{{Name: "t"}}, Presence: true},
		format.Field{Path: format.Path{{Name: "t"}, {Name: "a"}}, Qualified: true},
		format.Field{Part: format.FromKeyBytes},
		format.Field{Part: format.FromOffset},
		format.Field{Part: format.FromKafkaTime},
		format.Field{Part: format.FromHeader, Header: "h"},
	)
	withKey := append(slices.Clone(fields), format.Field{Part: format.FromKey})

	for seed := range uint64(12) {
		records := randomRecords(rand.New(rand.NewPCG(seed, 0)), 300)
		batch, unread, _ := decode.NewDecoder(format.Input{}, fields).Decode(record.Partition{}, records)
		alone := decode.NewDecoder(format.Input{Key: format.Encoding{Format: format.HexKey}}, withKey)
		for row, rec := range records {
			want, why := formattest.DecodeRecord(alone, rec)
			if isUnread := slices.Contains(unread, decode.Unread{Row: row, Rejection: why}); isUnread != (want == nil) {
				t.Fatalf("seed %d: %q gives %v alone, and the batch has %v", seed, rec.Value, why, unread)
			}
			for i := range fields {
				got := batch.Columns[i].At(row)
				if want == nil && !got.IsNull() || want != nil && got != want[i] {
					t.Fatalf("seed %d: %s of %q is %v, and alone the row is %v", seed, fields[i], rec.Value, got, want)
				}
			}
		}
	}
}
