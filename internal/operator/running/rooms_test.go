package running_test

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/operatortest"
	"github.com/sessionizer/sessionizer/internal/operator/running"
)

func TestScriptsWithKeysInTuples(t *testing.T) {
	t.Parallel()
	operatortest.RunScripts(t, func(c operatortest.Config) operator.Operator {
		o := running.New(c.Spec, c.TTL, false)
		operatortest.GiveRooms(&o.Table)
		return o
	})
}
