package input

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

const bidLayout = `{"auction":%d,"bidder":%d,"price":%d,"channel":"%s",` +
	`"url":"https://auctions.example/%s/%s/item.htm?query=1","dateTime":"%s","extra":"%s"}`

var channels = []string{"Google", "Facebook", "Baidu", "Apple"}

// Bids returns n bids with Nexmark's fields. Bidders come and go, after ten bids on average. About as many sessions
// of 10 s are open as Clicks has with the same eventsPerGap, which takes that many bids in each 20 s.
func Bids(n, eventsPerGap int) Stream {
	return Stream{
		Events:       func(yield func(clickstream.Event) bool) { generateBids(n, eventsPerGap, yield) },
		Count:        n,
		Partitioning: rig.RoundRobin,
		closingEvent: closingBid,
	}
}

func closingBid(i int, at string) (key, value []byte) {
	return nil, fmt.Appendf(nil, bidLayout, 0, -1-i, 0, channels[0], "a", "b", at, "")
}

func generateBids(n, eventsPerGap int, yield func(clickstream.Event) bool) {
	random := rand.New(rand.NewPCG(1, 0))
	bidders := random.Perm(eventsPerGap / 9) // the active bidders
	nextBidder := len(bidders)
	step := 20 * time.Second / time.Duration(eventsPerGap)
	letters := make([]byte, 74) // two parts of the URL, and the field extra

	var e clickstream.Event
	for i := range n {
		bidder := &bidders[random.IntN(len(bidders))]
		behind := time.Duration(random.Int64N(int64(disorder)))
		e.User = *bidder
		e.Time = rig.Start.Add(step*time.Duration(i) - behind).Truncate(tick)

		for j := range letters {
			letters[j] = 'a' + byte(random.IntN(26))
		}
		auction := 1000 + i/15 + random.IntN(100)
		price := 100 + random.IntN(1_000_000)
		channel := channels[random.IntN(len(channels))]
		e.Value = fmt.Appendf(e.Value[:0], bidLayout, auction, e.User, price, channel,
			letters[:5], letters[5:10], e.Time.Format(clickstream.TimeLayout), letters[10:])

		if random.IntN(10) == 0 {
			*bidder = nextBidder
			nextBidder++
		}
		if !yield(e) {
			return
		}
	}
}
