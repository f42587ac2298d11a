package rig

import (
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/avro"
	"github.com/sessionizer/sessionizer/internal/format/protobuf"
)

// clickType returns the type of the generated clicks.
func clickType() *format.Type {
	member := func(name string, kind value.Kind) format.Member {
		return format.Member{Name: name, Type: format.TypeOf(kind)}
	}
	device := format.ObjectOf(
		member("os", value.KindString),
		member("browser", value.KindString),
		member("mobile", value.KindBool),
	)
	return format.ObjectOf(
		member("event_id", value.KindString),
		member("user_id", value.KindString),
		member("ts", value.KindTime),
		member("type", value.KindString),
		member("page", value.KindString),
		member("referrer", value.KindString),
		member("country", value.KindString),
		format.Member{Name: "device", Type: device},
		member("cents", value.KindInt),
	)
}

// ClickEncoder returns an encoder of clicks, in Avro or in Protobuf.
func ClickEncoder(name format.Format) (format.Encoder, error) {
	if name == format.Avro {
		return avro.Encoder{Name: "Click", Type: clickType()}, nil
	}
	return protobuf.NewEncoder("Click", clickType())
}

// Transcoder returns a function that gives a click's JSON in an encoder's format, after a prefix. The result is valid
// until the function's next call.
func Transcoder(e format.Encoder, prefix []byte) func(click []byte) []byte {
	encoder := format.NewValueEncoder(e, "", prefix)
	return func(click []byte) []byte {
		encoded, err := encoder.Encode(value.JSON(value.Borrow(click)))
		if err != nil {
			panic(err) // Every click has the type that clickType returns.
		}
		return encoded
	}
}
