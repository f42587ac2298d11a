package operatortest

import (
	"bytes"
	"math"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// checkpoint takes a checkpoint and restores it, as the variant says.
func (d *driver) checkpoint() {
	switch d.restore {
	case afterEachApply:
		d.chain = append(d.chain, takeSection(d.operator))
		d.replaceOperator()
		d.shortenChain()
	case afterEachBase:
		if !d.inBase {
			d.operator.BeginBase()
			d.chain = nil
		}
		const sweptBytes = 40 // about one slot or row
		d.inBase = !d.operator.SweepBase(sweptBytes)
		d.chain = append(d.chain, takeSection(d.operator))
		if !d.inBase {
			d.replaceOperator()
		}
	case acrossRescales:
		d.sinceRescale++
		// The pauses grow, so that a long script does not take quadratic time.
		if !d.operator.Backlog() && d.sinceRescale > d.applies/8 {
			d.sinceRescale = 0
			d.rescaleUpAndDown()
		}
	}
}

// shortenChain replaces a long chain with a base, so that a long script does not take quadratic time.
func (d *driver) shortenChain() {
	const maxChain = 20
	if len(d.chain) < maxChain {
		return
	}
	d.operator.BeginBase()
	if !d.operator.SweepBase(math.MaxInt32) {
		d.fatalf("a base with no limit is not complete")
	}
	d.chain = []operator.Stored{takeSection(d.operator)}
}

func takeSection(c operator.Checkpointer) operator.Stored {
	return operator.Stored{Section: wire.NewReader(c.AppendChanges(nil)).Section()}
}

func (d *driver) replaceOperator() {
	restored := d.factory(d.Config)
	if err := restore(restored, d.chain); err != nil {
		d.fatalf("restoring: %v", err)
	}
	d.adopt(restored)
}

// restore fills a new operator. It spoils each section once the operator has read it.
func restore(op operator.Restorer, chain []operator.Stored) error {
	for _, section := range chain {
		section.Content = bytes.Clone(section.Content)
		if err := op.ReadSection(section); err != nil {
			return err
		}
		clear(section.Content)
	}
	return op.FinishRestore()
}

func (d *driver) adopt(restored operator.Operator) {
	if restored.Size() != d.operator.Size() {
		d.fatalf("the restored operator holds %+v, want %+v", restored.Size(), d.operator.Size())
	}
	d.operator = restored
}

func (d *driver) rescaleUpAndDown() {
	operators := []operator.Operator{d.operator}
	for _, partitions := range []int{3, 1} {
		operators = d.rescale(operators, partitions)
	}
	d.adopt(operators[0])
}

// rescale returns an operator for each of so many partitions, with its keys from the origins.
func (d *driver) rescale(origins []operator.Operator, partitions int) []operator.Operator {
	const sectionBytes = 200
	layout := groupkey.Layout(d.Spec.KeyParts)
	partitionOf := func(encodedKey string) int { return groupkey.HashOf(encodedKey).Partition(partitions) }

	chains := make([][]operator.Stored, partitions)
	for i, origin := range origins {
		for section := range operator.Export(origin, sectionBytes) {
			for partition, part := range operator.Divide(section, layout, partitions, partitionOf) {
				chains[partition] = append(chains[partition], operator.Stored{Section: part, Origin: i + 1})
			}
		}
	}

	var targets []operator.Operator
	for _, chain := range chains {
		target := d.factory(d.Config)
		if err := restore(target, chain); err != nil {
			d.fatalf("rescaling to %d partitions: %v", partitions, err)
		}
		targets = append(targets, target)
	}
	return targets
}
