package value

// Marks says why a value is incomplete. A value that is computed from a marked value has the same marks. The bits
// are stored, and lie above the bits of a Kind so that both fit one byte.
type Marks uint8

// The marks.
const (
	// Capped means that a collection reached its cap, and left values out.
	Capped Marks = 0x10 << iota
	// Lacking means that some events were processed before the query asked for the value. An aggregate with this
	// mark is NULL.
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

// SplitTag returns the kind and the marks that Tag put in a byte.
func SplitTag(tag byte) (Kind, Marks) { return Kind(tag &^ byte(AllMarks)), Marks(tag) & AllMarks }
