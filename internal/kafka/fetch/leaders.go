package fetch

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
)

const (
	// The leaders are looked up after any failure, but not sooner than minLookupPause after the last time. They are
	// also looked up after maxLookupPause, since a broker that is cut off from its cluster may not know that it has
	// been replaced.
	minLookupPause = 250 * time.Millisecond
	maxLookupPause = time.Minute
	// trustedEpochsVersion is the first version of Metadata whose leader epochs are never stale, from Kafka 2.4.
	trustedEpochsVersion = 9
	// doubtEpochAfter is the number of failures after which a leader of an earlier epoch is tried. Epochs start
	// again when a topic is created again, or a cluster is rebuilt.
	doubtEpochAfter = 5
)

// route says where a partition is led.
type route struct {
	topicID [16]byte // zero before Kafka 2.8
	leader  int32
	epoch   int32
}

// followLeaders keeps the partitions with their leaders, until Close.
func (f *Fetcher) followLeaders() {
	for {
		select {
		case <-f.ctx.Done():
			return
		case <-f.refresh:
		case <-time.After(maxLookupPause):
		}
		f.lookUpLeaders()
		retry.Sleep(f.ctx, minLookupPause)
	}
}

func (f *Fetcher) lookUpLeaders() {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range f.options.Topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(f.ctx, f.client)
	if f.ctx.Err() != nil {
		return
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	var topicErrs map[string]error
	f.routes = nil
	if err == nil {
		f.routes, topicErrs = routesOf(response)
	}
	now := time.Now()
	for name, p := range f.partitions {
		known, isKnown := f.routes[name]
		if isKnown {
			f.follow(p, known)
		}
		switch {
		case p.source != nil || p.isOver(): // a fetch will show whether anything is wrong
		case isKnown:
			f.fail(p, kerr.UnknownTopicID, now)
		default:
			f.fail(p, cmp.Or(err, topicErrs[name.Topic], error(kerr.LeaderNotAvailable)), now)
		}
	}
}

// routesOf returns the routes of the partitions that have a leader, and each topic's error.
func routesOf(response *kmsg.MetadataResponse) (map[record.Partition]route, map[string]error) {
	routes := map[record.Partition]route{}
	errs := map[string]error{}
	for _, topic := range response.Topics {
		if topic.Topic == nil {
			continue
		}
		errs[*topic.Topic] = kerr.ErrorForCode(topic.ErrorCode)
		for _, described := range topic.Partitions {
			known := route{topicID: topic.TopicID, leader: described.Leader, epoch: described.LeaderEpoch}
			if response.Version < trustedEpochsVersion {
				known.epoch = noEpoch
			}
			if known.leader >= 0 {
				routes[record.Partition{Topic: *topic.Topic, Number: described.Partition}] = known
			}
		}
	}
	return routes, errs
}

// follow gives a partition a route, unless that is older than its own. A partition whose topic has been created again
// is left with no source, since its offsets mean nothing there.
func (f *Fetcher) follow(p *partition, to route) {
	isRecreated := record.Recreated(p.route.topicID, to.topicID)
	isOlder := !isRecreated && to.epoch != noEpoch && to.epoch < p.route.epoch
	switch {
	case isRecreated && p.isPinned:
		f.assign(p, noBroker)
	case isOlder && p.failures < doubtEpochAfter:
	case to != p.route || p.source == nil:
		p.route = to
		p.retryAt = time.Time{}
		f.assign(p, to.leader)
	}
}

// assign has a partition fetched from a broker, or from noBroker.
func (f *Fetcher) assign(p *partition, node int32) {
	if p.source != nil {
		p.source.partitions = slices.DeleteFunc(p.source.partitions, func(other *partition) bool { return other == p })
		p.source = nil
	}
	if node == noBroker || f.ctx.Err() != nil {
		return
	}

	if f.sources[node] == nil {
		f.sources[node] = newSource(f, node)
		f.running.Go(f.sources[node].run)
	}
	p.source = f.sources[node]
	p.source.add(p)
}
