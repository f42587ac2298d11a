package window

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/operatortest"
)

func TestScriptsWithKeysInTuples(t *testing.T) {
	t.Parallel()
	operatortest.RunScripts(t, func(c operatortest.Config) operator.Operator {
		created := newOperator(c)
		if o, isTumbling := created.(*tumbling); isTumbling {
			operatortest.GiveRooms(&o.Table)
		}
		return created
	})
}
