//go:build linux

package main

import (
	"slices"

	"github.com/sessionizer/sessionizer/bench/compare/report"
)

// rival is a peer with one of its stores.
type rival struct {
	engine report.Engine
	store  report.Store
}

func onHeap(engines ...report.Engine) []rival    { return withStore(report.Heap, engines) }
func onRocksDB(engines ...report.Engine) []rival { return withStore(report.RocksDB, engines) }

func withStore(store report.Store, engines []report.Engine) (rivals []rival) {
	for _, engine := range engines {
		rivals = append(rivals, rival{engine: engine, store: store})
	}
	return rivals
}

func allRivals() []rival { return slices.Concat(onHeap(report.Peers...), onRocksDB(report.Peers...)) }

// name returns the rival's name for -engines.
func (r rival) name() string {
	if r.store == report.Heap {
		return string(r.engine)
	}
	return string(r.engine) + "-" + string(r.store)
}

// engineNames returns the names that -engines takes.
func engineNames() []string {
	names := []string{string(report.Sessionizer)}
	for _, r := range allRivals() {
		names = append(names, r.name())
	}
	return names
}

// rivalsIn returns the peers that are to run a workload.
func (o options) rivalsIn(w workload) []rival {
	if o.engines.isUnset() {
		return w.rivals
	}
	return slices.DeleteFunc(allRivals(), func(r rival) bool { return !w.suits(r.engine) || !o.engines.has(r.name()) })
}
