//go:build linux

package operators

import (
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// The columns of a batch's values.
const (
	centsColumn = iota
	pageColumn
	purchaseColumn
	valueColumns
)

const (
	batchRows      = 1000
	eventsPerVisit = 10
	firstUser      = 1_000_000
	startTime      = 1_740_000_000_000_000
	disorder       = 2 * time.Second
	delay          = 5 * time.Second
)

var pages = []string{"/", "/sale", "/cart", "/p/boots", "/p/rain-jacket", "/p/tent", "/p/wool-socks", "/p/flask"}

// clicks makes batches in the manner of package clickstream, but as columns. Each click is from a random visitor,
// and after some clicks a new user takes the visitor's place.
type clicks struct {
	random    *rand.Rand
	keyPrefix string
	visitors  []int32 // the users who are on the site
	lastUser  int32
	count     int // of the clicks so far
	watermark int64

	batch   operator.Events
	allRows []uint32
	keys    column.Column
}

func newClicks(visitors int, keyPrefix string) *clicks {
	c := &clicks{random: rand.New(rand.NewPCG(1, 0)), keyPrefix: keyPrefix, lastUser: firstUser}
	for range visitors {
		c.lastUser++
		c.visitors = append(c.visitors, c.lastUser)
	}
	for row := range uint32(batchRows) {
		c.allRows = append(c.allRows, row)
	}
	c.batch = operator.Events{
		Keys:       &groupkey.Batch{},
		Times:      make([]int64, batchRows),
		Positions:  make([]int64, batchRows),
		Values:     column.New(valueColumns),
		Watermarks: make([]int64, batchRows+1),
	}
	return c
}

// next returns a batch that is valid until the next call.
func (c *clicks) next() *operator.Events {
	in := &c.batch
	in.Rows = c.allRows
	c.keys.Reset()
	column.ResetAll(in.Values)
	step := gap.Microseconds() / int64(len(c.visitors)*eventsPerVisit)

	key := []byte(c.keyPrefix)
	for row := range batchRows {
		key = strconv.AppendInt(key[:len(c.keyPrefix)], int64(c.nextUser()), 10)
		c.keys.Append(value.String(value.Borrow(key)))
		in.Values[centsColumn].Append(value.Int(c.random.Int64N(1000)))
		in.Values[pageColumn].Append(value.String(pages[c.random.IntN(len(pages))]))
		in.Values[purchaseColumn].Append(value.Bool(c.random.IntN(12) == 0))

		in.Times[row] = startTime + int64(c.count)*step - c.random.Int64N(disorder.Microseconds())
		in.Positions[row] = int64(c.count)
		in.Watermarks[row] = c.watermark
		c.watermark = max(c.watermark, in.Times[row]-delay.Microseconds())
		c.count++
	}
	in.Watermarks[batchRows] = c.watermark
	in.Keys.Load([]*column.Column{&c.keys}, batchRows)
	return in
}

func (c *clicks) nextUser() int32 {
	visitor := &c.visitors[c.random.IntN(len(c.visitors))]
	user := *visitor
	if c.random.IntN(eventsPerVisit) == 0 {
		c.lastUser++
		*visitor = c.lastUser
	}
	return user
}
