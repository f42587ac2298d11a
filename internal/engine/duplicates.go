package engine

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/dedup"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// eventID computes DEDUP_BY. Ids compare as keys do.
type eventID struct {
	parts      *expr.List
	name       string // for a message
	identities groupkey.Batch
	ids        column.Column
}

// eval returns each row's id, or NULL if it has none. An empty
// string is none, since producers write that for an id that is not set. It refuses the
// stage's rows whose ids could pass for others.
func (e *eventID) eval(inputs []column.Column, rows int, first *step) *column.Column {
	ids := &e.ids
	parts := e.parts.Eval(inputs, rows)
	rows = first.loadKeys(&e.identities, parts, e.name)
	ids.Reset()
	for row := range rows {
		if identity := e.identities.Identity(row); identity == "" || e.identities.IsNull(row) {
			ids.Append(value.Null)
		} else {
			ids.Append(value.String(identity))
		}
	}
	return ids
}

// gate skips the events whose ids their keys have had.
type gate struct {
	ids      *column.Column
	events   *operator.Events
	verdicts *verdicts
	seen     *dedup.Set   // of the State in hand
	digest   dedup.Digest // of the row last admitted
}

func (g *gate) Admits(row uint32, expiry int64) bool {
	id := g.ids.At(int(row))
	if id.IsNull() {
		return true
	}
	g.digest = dedup.NewDigest(g.events.Keys.Identity(int(row)), id.Text)
	if g.seen.Has(g.digest, g.events.Times[row], expiry) {
		g.verdicts.outcomes[row] = Skipped
		return false
	}
	return true
}

func (g *gate) Accepted(row uint32, expiry int64) {
	if g.ids.Kind(int(row)) != value.KindNull {
		g.seen.Add(g.digest, g.events.Times[row], expiry)
	}
}
