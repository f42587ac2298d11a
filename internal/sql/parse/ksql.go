package parse

import "time"

// Emission is what a query of ksqlDB's says about when its windows come out. The zero Emission leaves that to the
// settings.
type Emission struct {
	// Final and Changes mean EMIT FINAL and EMIT CHANGES. At is that clause, if there is one.
	Final, Changes bool
	At             Span
	// Grace is the GRACE PERIOD, or nil.
	Grace *time.Duration
}
