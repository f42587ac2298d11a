//go:build unix

package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/maxmind/mmdbwriter/mmdbtype"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/sql/web/webtest"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// journeysQuery takes the topics of the prices and of the plans. It joins a file and a topic before STITCH, and a topic
// after it.
const journeysQuery = `QUERY=
	WITH visitors AS (
		SELECT c.*, p.category, s.price FROM clicks AS c
		LEFT JOIN '../../examples/products.csv' AS p ON p.sku = c.sku
		LEFT JOIN %q FOR SYSTEM_TIME AS OF c.ts AS s ON s.sku = c.sku
		WHERE user_agent(c.agent).bot IS NOT TRUE AND NOT ip_in_range(c.ip, '10.0.0.0/8'))
	SELECT person, count(DISTINCT anonymous_id) AS devices,
		count(*) FILTER (WHERE type = 'login') AS logins,
		collapse_repeats(array_agg(coalesce(user_id, '-'))) AS ids,
		collapse_repeats(array_agg(type)) AS path,
		funnel(type = 'view', type = 'add_to_cart', type = 'checkout', type = 'purchase', within => '40s') AS timely,
		funnel(type = 'view', type = 'add_to_cart', type = 'checkout', type = 'purchase').level AS ever,
		array_agg(coalesce(category, 'none')) FILTER (WHERE sku IS NOT NULL) AS categories,
		array_agg(coalesce(price, 0)) FILTER (WHERE sku IS NOT NULL) AS prices,
		collapse_repeats(array_agg(coalesce(u.plan, 'none'))) AS plans,
		first(traffic_source(url, referrer).channel) AS channel, first(url_domain(referrer)) AS site,
		last(user_agent(agent).device) AS device, last(geoip(ip).city) AS city
	FROM STITCH(visitors, device => anonymous_id, user => user_id,
		lookback => '30s', remember => '3m', reset_when => type = 'logout')
	LEFT JOIN %q AS u ON u._key = person_user
	GROUP BY person, SESSION('1m')`

// journeySights has what the results must show, each with a pattern that finds it in one result.
var journeySights = map[string]string{
	"events from before a login":          `"person":"user:.*"ids":\["-",.*"u\d+"`,
	"a remembered user":                   `"person":"user:.*"logins":0`,
	"a second device":                     `"person":"user:.*"devices":2`,
	"a device with no user":               `"person":"device:`,
	"a placeholder that links to a user":  `"person":"user:u.*"ids":\[[^]]*"undefined"`,
	"a logout":                            `"path":\[[^]]*"logout"\]`,
	"a full funnel":                       `"timely":\{"level":4`,
	"a funnel that within cuts short":     `"timely":\{"level":[23].*"ever":4`,
	"a row of the file":                   `"categories":\[[^]]*"camping"`,
	"a deleted price":                     `"prices":\[[1-9][^]]*,0[],]`,
	"three versions of a plan":            `"plans":\["plan-\d+","plan-\d+","plan-\d+"`,
	"a plan that is deleted, and returns": `"plans":\[[^]]*"plan-\d+","none","plan-\d+"`,
	"a channel and its site":              `"channel":"Paid Search","site":"google.com"`,
	"a phone in a city":                   `"device":"mobile","city":"Oslo"`,
}

// journeyFlaws has what no result may show, even if replay shows it too.
var journeyFlaws = map[string]string{
	"a placeholder for a person": `"person":"(user:undefined|device:null)"`,
	"an even and an odd user":    `"ids":\[[^]]*"u\d*[02468]",[^]]*"u\d*[13579]"`,
	"a product with no row":      `"categories":\[[^]]*"none"`,
	"a crawler":                  `"device":null`,
	"a visitor from the office":  `"city":null`,
}

const tablePartitions = 3

// journeysTrial returns a trial whose tables change as it is fed. Replay gets a dump of all those changes.
func journeysTrial(b *testbed.Bed, input *shopInput) *trial {
	t := b.T
	places := webtest.Database(t, "GeoLite2-City", map[string]mmdbtype.Map{
		"192.0.2.0/24":    webtest.City("NO", "Oslo", "Oslo", "Europe/Oslo"),
		"198.51.100.0/24": webtest.City("PE", "Lima", "Lima", "America/Lima"),
	})
	r := newTrial(b, input.events, "TIME=ts", fmt.Sprintf(journeysQuery, input.prices, input.plans),
		"GEOIP_FILE="+testbed.File(t, "places.mmdb", string(places))).roundRobin()

	for _, topic := range []string{input.prices, input.plans} {
		b.CreateTopic(topic, tablePartitions, map[string]*string{"cleanup.policy": new("compact")})
		dump := testbed.File(t, "dump.jsonl", input.dump(topic))
		r.replayFlags = append(r.replayFlags, "--table", topic+"="+dump)
	}
	b.Produce(input.firstRows...)
	r.produce = func(events ...*kgo.Record) {
		b.Produce(input.rowsBefore(events)...)
		b.Place(events...)
	}
	return r
}

// blockTable opens a transaction in each partition of a topic, so that no later row can be read until that ends.
func blockTable(b *testbed.Bed, topic string) (abort func()) {
	t := b.T
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Kafka), kgo.TransactionalID(topic),
		kgo.TransactionTimeout(testbed.Patience), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	testbed.Must(t, err)
	t.Cleanup(client.Close)
	testbed.Must(t, client.BeginTransaction())
	for partition := range int32(tablePartitions) {
		row := &kgo.Record{Topic: topic, Partition: partition, Key: []byte("nobody"), Timestamp: shopOpens}
		testbed.Must(t, client.ProduceSync(t.Context(), row).FirstErr())
	}
	return func() { testbed.Must(t, client.EndTransaction(t.Context(), kgo.TryAbort)) }
}

func TestJourneysEqualReplayAcrossKillsRebalancesALostRedisAndARescale(t *testing.T) {
	t.Parallel()
	b := testbed.Real(t)
	store := testbed.StartRedis(t, nil)
	b.RedisURL = "redis://" + store.Address()
	input := newShopInput(b.Group, 10_000)
	r := journeysTrial(b, input)

	// Each fault follows a commit, so that there is state to restore, and strikes while more events are in flight.
	advance := func() {
		r.feed(0.04)
		r.awaitCommitted()
		r.feed(0.06)
	}

	first := r.replica("first").awaitTask()
	advance()
	second := r.replica("second").awaitTask()
	advance()

	// The successors' table stays half loaded while events that need its rows come. No replica may run meanwhile, since
	// one that has loaded the table waits only a second for a transaction.
	first.kill()
	second.kill()
	unblock := blockTable(b, input.plans)
	r.feed(0.05)
	first = r.replica("first").awaitLog("loading a table before the first event", 1)
	second = r.replica("second").awaitLog("loading a table before the first event", 1)
	unblock()
	first.awaitTask()
	second.awaitTask()
	advance()

	guest := r.replica("").awaitTask()
	advance()
	second.kill()
	store.Do("flushall")
	second = r.replica("second").awaitTask()
	testbed.Eventually(t, "a task is restored from the journal", func() bool {
		return strings.Contains(first.log.String()+second.log.String()+guest.log.String(), "refilled from the journal")
	})
	advance()
	guest.terminate()
	advance()

	first.terminate()
	second.terminate()
	r.feed(0.03)
	rescale := spawn(t, r.Environ(r.job...), "rescale", "--partitions", "4")
	rescale.succeeds()
	testbed.Mentions(t, rescale.log.String(), "now has 4 partitions")
	last := r.replica("last").awaitTask()
	advance()
	last.kill()
	r.conclude(r.replica("last").awaitTask())
	checkJourneys(t, b.Values(b.Output))
}

// checkJourneys fails the test unless the results have every sight, and no flaw.
func checkJourneys(t *testing.T, results []string) {
	t.Helper()
	for sight, pattern := range journeySights {
		if !slices.ContainsFunc(results, regexp.MustCompile(pattern).MatchString) {
			t.Errorf("no result has %s", sight)
		}
	}
	for flaw, pattern := range journeyFlaws {
		if i := slices.IndexFunc(results, regexp.MustCompile(pattern).MatchString); i >= 0 {
			t.Errorf("a result has %s: %s", flaw, results[i])
		}
	}
}
