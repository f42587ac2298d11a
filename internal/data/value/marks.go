package value

// Marks says how a value falls short of its definition. Whatever is computed from a
// value has its marks. The bits are stored, and lie above those of a Kind.
type Marks uint8

// The marks.
const (
	// Capped comes from a collection that has left values out.
	Capped Marks = 0x10 << iota
	// Lacking comes from events that were taken before the query asked for the value.
	// An aggregate that has it is NULL.
	Lacking

	AllMarks = Capped | Lacking
)

// Marked is a value with its marks.
type Marked struct {
	Value
	Marks Marks
}

// Tag returns the kind and the marks in one byte.
func (m Marked) Tag() byte { return byte(m.Kind) | byte(m.Marks) }

// SplitTag undoes Tag.
func SplitTag(tag byte) (Kind, Marks) { return Kind(tag &^ byte(AllMarks)), Marks(tag) & AllMarks }
