// Package testbed holds what the tests of several packages share: Kafka and Redis to run against, in the
// process or real; mock services; certificates; and assertions.
//
// Whatever a helper starts or writes lasts until the test ends. A helper that fails ends the test, so
// callers use it only on the test's own goroutine. A helper that needs real servers skips the test unless
// TEST_KAFKA and TEST_REDIS are set, as "make test-integration" sets them.
package testbed
