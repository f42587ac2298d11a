// Package upgrade tests that this checkout's binary finishes the groups that the last release began.
//
// The tests build the release from the repository's history and keep it in bin/. TEST_RELEASE_BINARY
// names a ready binary instead. They use real servers when TEST_KAFKA and TEST_REDIS are set, and
// in-process fakes otherwise.
package upgrade
