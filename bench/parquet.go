//go:build linux

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/tools/resultfile"
)

const (
	// parquetTarget is the least that the rate on Parquet should be, as a multiple of the rate on JSON.
	parquetTarget = 2
	// wideColumns is how many columns a wide export has besides a click's own.
	wideColumns = 30
)

// runParquet replays the sessions from JSON and from Parquet: on the clicks, and on a wide export of them.
func (b *bench) runParquet(ctx context.Context) error {
	wide := b.with()
	wide.file = filepath.Join(filepath.Dir(b.file), "wide.jsonl")
	if err := rig.WriteFile(wide.file, b.writeWide); err != nil {
		return err
	}
	defer func() { _ = os.Remove(wide.file) }()

	var workloads []*workload
	for _, export := range []struct {
		name string
		json *bench
	}{{"clicks", b}, {"wide", wide}} {
		parquet, err := export.json.asParquet()
		if err != nil {
			return err
		}
		base := &workload{name: export.name + ", JSON", measure: export.json.replay}
		workloads = append(workloads, base,
			&workload{name: export.name + ", Parquet", target: parquetTarget, base: base, measure: parquet.replay})
	}
	return b.measure(ctx, workloads)
}

// writeWide writes the clicks, each with wideColumns more members, of which every other one is text.
func (b *bench) writeWide(out *bufio.Writer) error {
	random := rand.New(rand.NewPCG(1, 1))
	for event := range events(b.events) {
		fmt.Fprintf(out, "%s", event.Value[:len(event.Value)-len("}")])
		for i := range wideColumns / 2 {
			fmt.Fprintf(out, `,"label_%d":"choice-%d","measure_%d":%d`, i, random.IntN(50), i, random.IntN(10_000))
		}
		fmt.Fprintln(out, "}")
	}
	return out.Flush()
}

// asParquet returns a copy of the bench whose file has the same events in Parquet, with ts as a timestamp.
func (b *bench) asParquet() (*bench, error) {
	other := b.with()
	other.file = b.file + ".parquet"
	declared := format.ObjectOf(format.Member{Name: "ts", Type: format.TypeOf(value.KindTime)})
	parquet, err := resultfile.Create(other.file, resultfile.Columns{Type: declared, Star: -1})
	if err != nil {
		return nil, err
	}
	defer parquet.Discard()

	lines, err := os.Open(b.file)
	if err != nil {
		return nil, err
	}
	defer lines.Close()
	if _, err := io.Copy(parquet, lines); err != nil {
		return nil, err
	}
	return other, parquet.Commit()
}
