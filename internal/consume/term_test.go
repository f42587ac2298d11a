package consume

import (
	"errors"
	"testing"
)

func TestATermLastsWhileOneMemberSeesEveryGeneration(t *testing.T) {
	for name, c := range map[string]struct {
		next     Member
		sameTerm bool
	}{
		"the same generation":   {Member{ID: "a", Generation: 5}, true},
		"the next generation":   {Member{ID: "a", Generation: 6}, true},
		"a skipped generation":  {Member{ID: "a", Generation: 7}, false},
		"an earlier generation": {Member{ID: "a", Generation: 4}, false},
		"another member id":     {Member{ID: "b", Generation: 6}, false},
	} {
		var terms Terms
		first := terms.Observe(Member{ID: "a", Generation: 5})
		terms.Observe(c.next)
		member, err := terms.Member(first)
		if c.sameTerm && member != c.next || !c.sameTerm && !errors.Is(err, ErrTermOver) {
			t.Errorf("after %s, the first term has %+v, %v", name, member, err)
		}
	}
}

func TestLosingThePartitionsEndsATerm(t *testing.T) {
	var terms Terms
	first := terms.Observe(Member{ID: "a", Generation: 1})
	terms.End()
	if _, err := terms.Member(first); !errors.Is(err, ErrTermOver) {
		t.Errorf("the ended term gives %v", err)
	}
}
