package input

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

const bidLayout = `{"auction":%d,"bidder":%d,"price":%d,"channel":"%s","url":"https://auctions.example/%s/%s/item.htm?query=1","dateTime":"%s","extra":"%s"}`

var channels = []string{"Google", "Facebook", "Baidu", "Apple"}

// Bids returns a minute of bids with Nexmark's fields. Bidders come and go, after ten bids
// on average, so that three million bids keep about 190,000 sessions of 10 s open.
func Bids(n int) Stream {
	closer := func(i int, at string) (key, value []byte) {
		return nil, fmt.Appendf(nil, bidLayout, 0, -1-i, 0, channels[0], "a", "b", at, "")
	}
	return Stream{Count: n, Dealt: true, closer: closer, Events: func(yield func(clickstream.Event) bool) {
		random := rand.New(rand.NewPCG(1, 0))
		bidders := random.Perm(n / 27)
		letters := make([]byte, 74)
		newcomer := len(bidders)
		var e clickstream.Event
		for i := range n {
			bidder := &bidders[random.IntN(len(bidders))]
			behind := time.Duration(random.Int64N(int64(disorder)))
			e.User, e.Time = *bidder, rig.Start.Add(time.Minute/time.Duration(n)*time.Duration(i)-behind).Truncate(tick)
			for j := range letters {
				letters[j] = 'a' + byte(random.IntN(26))
			}
			e.Value = fmt.Appendf(e.Value[:0], bidLayout, 1000+i/15+random.IntN(100), e.User, 100+random.IntN(1_000_000), channels[random.IntN(len(channels))],
				letters[:5], letters[5:10], e.Time.Format(clickstream.TimeLayout), letters[10:])
			if random.IntN(10) == 0 {
				*bidder = newcomer
				newcomer++
			}
			if !yield(e) {
				return
			}
		}
	}}
}
