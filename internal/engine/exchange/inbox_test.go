package exchange

import "testing"

// Release 6763c9c sends each source's own time, and only when it has moved.
func TestAnInboxHasTheLowestTimeOfItsSourcesAcrossARestore(t *testing.T) {
	shape := Shape{Sources: 3}
	at := func(watermark int64) Time { return Time{Watermark: watermark, EventWatermark: watermark} }
	inbox := NewInbox(shape)
	for _, step := range []struct {
		sent sourceTime
		want Time
	}{
		{sourceTime{0, at(9)}, NoTime},
		{sourceTime{2, at(3)}, NoTime},
		{sourceTime{1, at(20)}, at(3)},
		{sourceTime{2, at(30)}, at(9)},
		{sourceTime{0, at(40)}, at(20)},
	} {
		if _, err := inbox.Next(encode([]sourceTime{step.sent}, nil, nil), 1); err != nil {
			t.Fatal(err)
		}
		inbox.Advance(0)
		if inbox.Time() != step.want {
			t.Errorf("after %+v the time is %v", step, inbox.Time())
		}

		checkpoint := inbox.Append(nil)
		inbox = NewInbox(shape)
		if err := inbox.Restore(checkpoint); err != nil {
			t.Fatal(err)
		}
	}

	if NewInbox(Shape{Sources: 2}).Restore(inbox.Append(nil)) == nil {
		t.Error("a checkpoint with more sources than there are was restored")
	}
}
