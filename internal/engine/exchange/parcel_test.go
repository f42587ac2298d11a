package exchange

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// stageTexts adds rows of markedShape to a parcel.
func stageTexts(parcel *Parcel, text string, rows int) {
	staged := parcel.open(&markedShape)
	staged.partitions = append(staged.partitions, make([]int32, rows)...)
	staged.batch[timeColumn].Extend(value.KindTime, rows)
	staged.batch[originColumn].Extend(value.KindInt, rows)
	staged.batch[fixedColumns].AppendRepeated(value.String(text), rows)
	parcel.encodeIfFull(&markedShape)
}

// heldTextBytes returns the capacity that a parcel holds for text.
func heldTextBytes(parcel Parcel) (bytes int) {
	for _, c := range parcel.chunks {
		bytes += cap(c.encoded)
	}
	if parcel.staged != nil {
		_, text := parcel.staged.batch[fixedColumns].AllText()
		bytes += cap(text)
	}
	return bytes
}

// The buffers pass from source to source, and a busy source makes each one that it gets grow.
func TestQuietSourcesDoNotEndUpWithTheBuffersOfABusySource(t *testing.T) {
	const sources = 32
	large := strings.Repeat("x", 200<<10)
	packer := NewPacker(markedShape)
	for name, quietRows := range map[string]int{"staged": 1, "encoded": stagedRowsPerPartition} {
		held := 0
		for barrier := range 2 * sources {
			held = 0
			parcels := make([]Parcel, sources)
			for source := range parcels {
				if source == barrier*barrier%(sources-1) {
					stageTexts(&parcels[source], large, 1)
					stageTexts(&parcels[source], "x", quietRows)
					continue
				}
				stageTexts(&parcels[source], "x", quietRows)
				held += heldTextBytes(parcels[source])
			}
			packer.Pack(parcels, NoTime)
		}
		if held > sources*len(large)/4 {
			t.Errorf("with their rows %s, the quiet sources hold %d KiB", name, held>>10)
		}
	}
}
