// Command reader is the comparison's floor: a franz-go consumer with default
// options that reads a given number of committed records, and does nothing with them.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	broker := flag.String("kafka", "", "a broker")
	topic := flag.String("topic", "", "the topic")
	records := flag.Int("records", 0, "how many to read")
	flag.Parse()

	size, err := read(*broker, *topic, *records)
	if err != nil {
		fmt.Fprintln(os.Stderr, "reader:", err)
		os.Exit(1)
	}
	fmt.Println(size, "bytes")
}

func read(broker, topic string, records int) (size int, err error) {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(broker),
		kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	)
	if err != nil {
		return 0, err
	}
	defer client.Close()

	for records > 0 {
		fetches := client.PollFetches(context.Background())
		if err := fetches.Err(); err != nil {
			return 0, err
		}
		for record := range fetches.RecordsAll() {
			size += len(record.Value)
			records--
		}
	}
	return size, nil
}
