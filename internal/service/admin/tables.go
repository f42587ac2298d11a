package admin

import (
	"context"
	"fmt"

	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline/tableset"
)

// checkTables tries each topic that the query joins.
func (c *checker) checkTables(ctx context.Context) {
	if err := tableset.CheckSettings(c.pipe); err != nil {
		c.failures = append(c.failures, err)
		return
	}
	for _, name := range tableset.Topics(c.pipe) {
		found, err := tableset.Inspect(ctx, c.servers.Kafka, c.pipe, name)
		if err == nil && !c.lacksAnyOn(broker.TopicKind, name) {
			err = tableset.Try(ctx, c.servers.Kafka, c.pipe, found.Topic)
		}
		c.reportAccess(err, name, "table %s, with %d partitions, can be read", name, found.Partitions)
		if found.Expires {
			fmt.Fprintf(c.out, "warn  %s: %s\n", name, tableset.ExpiryAdvice)
		}
	}
}
