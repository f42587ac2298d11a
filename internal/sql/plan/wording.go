package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// wording remembers how the query writes its expressions, so that a plan can be explained in the query's own words.
// The spelling of an expression has every alias written out, and has operators that only the planner uses.
type wording struct {
	phrases []phrase
	size    int // of the phrases' spellings, up to maxWordingBytes
}

// maxWordingBytes bounds the work of explaining a huge query, whose later parts are then explained by their spellings.
const maxWordingBytes = 1 << 20

// phrase is one way to say an expression. Exactly one of node, alias and text is set.
type phrase struct {
	value *expr.Expr
	node  *parse.Node
	alias string
	text  string // describes what the query does not write
	// stage is the number of the stage that computes an aggregate or a window function, and is otherwise 0.
	stage int
}

func (w *wording) add(p phrase) {
	if p.stage > 0 || w.size+p.value.Size() <= maxWordingBytes {
		w.size += p.value.Size()
		w.phrases = append(w.phrases, p)
	}
}

// noteWritten remembers that a node is bound to an expression, and returns the expression.
func (b *binder) noteWritten(n *parse.Node, e *expr.Expr) *expr.Expr {
	if isAggregate(n) || hasOver(n) {
		b.plan.wording.add(phrase{value: e, node: n, stage: b.lastStageRead(e)})
	} else if _, args := e.Parts(); len(args) > 0 {
		b.plan.wording.add(phrase{value: e, node: n})
	}
	return e
}

// noteDescribed remembers the words for an expression that the planner has made, and returns the expression.
func (b *binder) noteDescribed(text string, e *expr.Expr) *expr.Expr {
	b.plan.wording.add(phrase{value: e, text: text})
	return e
}

// vocabulary puts the expressions of one plan into words. Its maps go by spelling, which lowering does not change.
type vocabulary struct {
	phrases map[string][]phrase
	aliases map[string]string
	values  map[string]*expr.Expr // the Keys and Values of the stages, for which their operators have leaves
	// calls has the aggregates or the window functions of each stage, by its number, in the order of the query.
	calls   map[int][]*expr.Expr
	defined map[string]bool // the expressions that have been shown with their aliases
}

func newVocabulary(p *Plan) *vocabulary {
	v := &vocabulary{
		phrases: map[string][]phrase{},
		aliases: map[string]string{},
		values:  map[string]*expr.Expr{},
		calls:   map[int][]*expr.Expr{},
		defined: map[string]bool{},
	}
	isListed := map[string]bool{}
	for _, known := range p.wording.phrases {
		spelling := known.value.String()
		if known.stage > 0 && !isListed[spelling] {
			isListed[spelling] = true
			v.calls[known.stage] = append(v.calls[known.stage], known.value)
		}
		if known.alias == "" {
			v.phrases[spelling] = append(v.phrases[spelling], known)
		} else if v.aliases[spelling] == "" && len(v.phrases[spelling]) > 0 { // a plain field needs no other name
			v.aliases[spelling] = known.alias
		}
	}
	for _, stage := range p.Stages {
		for _, e := range slices.Concat(stage.Keys, stage.Values) {
			if _, args := e.Parts(); len(args) > 0 {
				v.values[e.String()] = e
			}
		}
	}
	return v
}

// terms lists some expressions. Each is shown with its alias the first time, and from then on by the alias alone.
func (v *vocabulary) terms(list ...*expr.Expr) string {
	var texts []string
	for _, e := range list {
		spelling := e.String()
		text := v.words(e)
		switch alias := v.aliases[spelling]; {
		case v.defined[spelling]:
			text = alias
		case alias != "" && alias != text:
			v.defined[spelling] = true
			text += " AS " + alias
		}
		texts = append(texts, text)
	}
	return describeList(texts)
}

// spelledWords is words for a spelling in an identity, which may be empty.
func (v *vocabulary) spelledWords(spelling string) string { return v.words(expr.Input(0, spelling)) }

// words says an expression as the query first writes it.
func (v *vocabulary) words(e *expr.Expr) string {
	const deepest = 8 // each level spells its whole expression
	return v.wordsWithin(e, deepest)
}

func (v *vocabulary) wordsWithin(e *expr.Expr, levels int) string {
	spelling := e.String()
	for _, known := range v.phrases[spelling] {
		if known.node == nil {
			return known.text
		}
		if text, ok := known.node.Written(); ok {
			return text
		}
	}

	if constant, _ := e.Value(); constant.Kind == value.KindInterval && constant.Bits >= 0 {
		return "'" + timetext.FormatDuration(time.Duration(constant.Bits)*time.Microsecond) + "'"
	}
	if _, args := e.Parts(); len(args) == 0 {
		if v.values[spelling] == nil {
			return leafName(e)
		}
		e = v.values[spelling]
	}
	if levels == 0 {
		return spelling
	}
	return v.describeCall(e, levels-1)
}

// describeCall puts into words a call that the planner has made.
func (v *vocabulary) describeCall(e *expr.Expr, levels int) string {
	function, args := e.Parts()
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = v.wordsWithin(arg, levels)
		if inner, _ := arg.Parts(); inner == "OR" && function == "AND" && !isParenthesized(texts[i]) {
			texts[i] = "(" + texts[i] + ")"
		}
	}

	switch function {
	case "AND", "+", "-":
		return strings.Join(texts, " "+function+" ")
	case "IS TRUE", "ID", expr.KeepNull:
		return texts[0]
	case "CASE":
		return expr.DescribeCase(texts)
	case "PERSON":
		return texts[1] + ", or " + texts[3] + " if an event has no device"
	case expr.Steps:
		return "the steps of funnel"
	case "WINDOW":
		return "window"
	case "WINDOW_ID":
		return "_id"
	}
	return function + "(" + strings.Join(texts, ", ") + ")"
}

func isParenthesized(text string) bool {
	inside, opens := strings.CutPrefix(text, "(")
	_, rest, closes := expr.SplitArguments(inside)
	return opens && closes && rest == ""
}
