//go:build unix

package main

import (
	"bytes"
	"flag"
	"fmt"
	"image/png"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/testbed/browser"
)

var screenshot = flag.String("screenshot", "", "save a picture of the demo's status page in this file")

// awaitMatch returns the first group of a pattern, once the process has written it.
func (c *child) awaitMatch(pattern string) string {
	c.t.Helper()
	re := regexp.MustCompile(pattern)
	testbed.Eventually(c.t, "a process says "+pattern, func() bool { return re.MatchString(c.log.String()) })
	return re.FindStringSubmatch(c.log.String())[1]
}

func (c *child) httpAddr() string { return c.awaitMatch(`"http":"(.*?)"`) }

// checkRequests checks that a page has had no error, and has loaded only from its own server.
func checkRequests(t *testing.T, page *browser.Page, url string) {
	t.Helper()
	if len(page.Errors) > 0 || len(page.Requests) == 0 {
		t.Errorf("after %d requests, the page has had errors: %q", len(page.Requests), page.Errors)
	}
	for _, request := range page.Requests {
		if !strings.HasPrefix(request, url) {
			t.Errorf("the page loaded %s", request)
		}
	}
}

func TestTheDemosPageDrawsSessionsAndLooksKeysUp(t *testing.T) {
	t.Parallel()
	demo := spawn(t, nil, "demo", "--serve")
	url := demo.awaitMatch(`Status +(\S+)\n`)
	page := browser.Open(t, url)
	page.Await("#identity", "running")
	page.Await("#plan", "20s")
	page.Await("#partitions", "clicks/2")
	page.Await("#timeline", "user:")
	page.Await("#throughput", " applied")
	checkQueryIsNearTheTop(t, page)
	page.AwaitTrue(`!!document.querySelector("#timeline rect.open") && !!document.querySelector("#timeline rect.records")`)
	page.Activate(".lane:has(rect.records) button")
	page.Await("#found", "committed")

	seed := demo.awaitMatch(`Kafka +(127\S+)\n`)
	client, err := kgo.NewClient(kgo.SeedBrokers(seed), kgo.DefaultProduceTopic("clicks"))
	testbed.Must(t, err)
	defer client.Close()
	click := func(rest string, ago time.Duration) *kgo.Record {
		millis := time.Now().Add(-ago).UnixMilli()
		return kgo.KeyStringRecord("ada", fmt.Sprintf(`{"anonymous_id":"phone","user_id":"ada","ts":%d,%s}`, millis, rest))
	}
	produced := client.ProduceSync(t.Context(),
		click(`"type":"view"`, 0),
		click(`"type":"add_to_cart","sku":"sku-3"`, 0),
		click(`"type":"view"`, time.Hour), // late
		click(`"type":/`, 0),              // not JSON
	)
	testbed.Must(t, produced.FirstErr())
	page.Await("#rejects", "invalid_json")
	page.Await("#rejects", "late")
	page.Enter("#key", " user:ada ")
	page.Await("#found", "events\n2\ndevices\n1\nchannel\nDirect\nsteps\n2\nproduct\ntent")
	page.Await(".lane.chosen:has(rect.open)", "user:ada")
	checkContrastOfLinks(t, page)

	picture := page.Screenshot(1280)
	if size, err := png.DecodeConfig(bytes.NewReader(picture)); err != nil || size.Height < 600 {
		t.Errorf("the screenshot is %+v: %v", size, err)
	}
	if *screenshot != "" {
		testbed.Must(t, os.WriteFile(*screenshot, picture, 0o644))
	}
	checkNothingIsClippedOnAPhone(t, page)
	checkRequests(t, page, url)

	page.Click("#pause")
	awaitNoticeAtTheFoot(t, page, "Paused")
	page.Click("#resume")
	page.AwaitTrue(`document.querySelector("#notice").hidden`)
	demo.terminate()
	awaitNoticeAtTheFoot(t, page, "The service does not answer")
	page.Await("#found", "The lookup failed")
}

func TestThePageNamesThePartitionThatHoldsTimeAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror='document.title=1'></script><b>&amp;`
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 20, nil)
	const query = `QUERY=SELECT u, count(*) AS "<i>n", max(id) AS id FROM e WHERE u <> '<hr>' GROUP BY u, SESSION('1m')`
	environ := b.Environ(
		"STATUS_SESSIONS=true", "IDLE_TIMEOUT=0", "WATERMARK_DELAY=5s", "SHUFFLE_PARTITIONS=1", "TIME=t", query,
	)
	service := spawn(t, environ, "run")
	url := "http://" + service.httpAddr() + "/"
	page := browser.Open(t, url)

	event := func(partition int32, time string) *kgo.Record {
		value := fmt.Appendf(nil, `{"u":"%s\u202e","t":%s,"id":9007199254740993}`, markup, time)
		return &kgo.Record{Partition: partition, Value: value}
	}
	records := []*kgo.Record{event(0, "1000"), event(0, `"`+markup+`"`)}
	for partition := range int32(19) {
		records = append(records, event(partition, "2000"))
	}
	b.Place(records...)
	page.Await("#time", b.Input+"/19 has had no event")
	page.Await("#time", "SESSIONIZER_IDLE_TIMEOUT is 0")
	page.Await("#partitions .holder", b.Input+"/19")
	page.Click("#all-partitions")
	page.Await("#partitions", b.Shuffle()+"/0")
	if rows := page.Count("#partitions tbody tr"); rows != 21 {
		t.Errorf("%d partitions are shown", rows)
	}

	b.Place(event(19, "1990"))
	page.Await("#timeline button", markup+`\u202e`)
	page.Visit(url) // the first report is part of the HTML
	page.Await("#rejects", markup[:20])
	page.Await("#plan", "<hr>")
	page.Await("#query", "<hr>")
	page.Await("#timeline button", markup)
	page.Activate("#timeline button")
	page.Await("#found", "<i>n\n20\nid\n9007199254740993")
	page.Click("#timeline rect")
	page.Await("#panel", markup)
	testbed.Mentions(t, page.Text("#found"), markup)
	if n := page.Count("body :is(img, script, b, i, hr):not(h1 img, #first)"); n != 0 {
		t.Errorf("%d elements came from text", n)
	}
	if title := browser.Eval[string](page, "document.title"); title != b.Group+" · sessionizer" {
		t.Errorf("the title has become %q", title)
	}
	checkRequests(t, page, url)
}

func TestThePageSaysThatKafkaIsThrottling(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	service := spawn(t, b.Environ("IDLE_TIMEOUT=0"), "run")
	url := "http://" + service.httpAddr() + "/"
	page := browser.Open(t, url)
	page.Await("#identity", "running")

	b.ThrottleOneTransaction(time.Hour)
	b.Produce(kgo.KeyStringRecord("ada", "{}"))
	page.Await("#identity", "writes throttled")
	page.Await("#warnings", "producer_byte_rate")
	page.Await("#time", "Kafka is throttling this replica")
	page.Await("#partitions .holder", "throttled")
	checkRequests(t, page, url)
}
