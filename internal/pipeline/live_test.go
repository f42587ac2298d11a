package pipeline_test

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestALivePrefixMayNotReachTheGroupsOwnKeys(t *testing.T) {
	for _, prefix := range []string{"g", "group:", "group:{", "group:{in/0}", "group:#live"} {
		_, _, err := load("GROUP=group", "LIVE_PREFIX="+prefix)
		testbed.Mentions(t, mistakes(t, err), "SESSIONIZER_LIVE_PREFIX", "such as group:live:")
	}
	for _, prefix := range []string{"live:", "group:live:", "groups:", "{app}:"} {
		mustLoad(t, "GROUP=group", "LIVE_PREFIX="+prefix)
	}
}

func TestLiveKeysNeedAQueryThatEndsInAGroupBy(t *testing.T) {
	for _, query := range []string{
		"SELECT k FROM e",
		"SELECT k, lag(v) OVER (PARTITION BY k ORDER BY ts) FROM e",
	} {
		_, _, err := load("TIME=ts", "QUERY="+query, "LIVE_PREFIX=live:")
		testbed.Mentions(t, mistakes(t, err), "SESSIONIZER_LIVE_PREFIX", "no open window")
	}
	mustLoad(t, "QUERY=SELECT k, count(*) FROM e GROUP BY k", "LIVE_PREFIX=live:")
}
