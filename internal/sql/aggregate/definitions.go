package aggregate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// definition holds all that is known about one aggregate function.
type definition struct {
	aliases []string
	// args is the number of arguments. If takesOneMore, a call may have another.
	args         int
	takesOneMore bool
	// check validates constant arguments. It may be nil.
	check func(Spec) error
	// returns gives the type of the result.
	returns func(Spec) *format.Type

	// plain makes the accumulator of a call without DISTINCT.
	plain func(Spec) accumulator
	// distinct makes the accumulator of a call with DISTINCT. It is nil if DISTINCT is not allowed.
	distinct func(Spec) accumulator
	// collects means that the state grows with the values even without DISTINCT.
	collects bool
	// limit bounds the state of a call that collects values.
	limit Cap

	// needs is the warning for a first argument that the aggregate cannot use. It is empty if any value will do.
	needs record.Concern
	// picks means that the result is one of the first argument's values.
	picks bool
	// ranks means that the aggregate looks for the least or the greatest value of its last argument.
	ranks bool
	// keepsUnit means that the result is a length of time if the first argument is.
	keepsUnit bool
	// canKeepNulls means that RESPECT NULLS is allowed.
	canKeepNulls bool
	orderBy      orderRule
}

// The names that code outside the table needs.
const (
	ArrayAgg  = "array_agg"
	Histogram = "histogram"
	Mode      = "mode"

	collectList  = "collect_list"
	collectSet   = "collect_set" // is collect_list with DISTINCT
	median       = "median"
	quantileCont = "quantile_cont"
	stringAgg    = "string_agg"
)

// definitions is the table of aggregate functions, by canonical name. Checkpoints store these names.
var definitions = map[string]definition{
	"count": {
		args:     1,
		returns:  always(value.KindInt),
		plain:    func(Spec) accumulator { return &count{} },
		distinct: func(s Spec) accumulator { return &distinctCount{limit: s.Cap} },
		limit:    countCap,
	},
	"count_if": {
		aliases: []string{"countif"},
		args:    1,
		returns: always(value.KindInt),
		plain:   func(Spec) accumulator { return &countIf{} },
		needs:   record.NotABoolean,
	},
	ArrayAgg: {
		aliases:      []string{"list"},
		args:         1,
		returns:      arrayType,
		plain:        newCollection,
		distinct:     newCollection,
		collects:     true,
		limit:        arrayCap,
		canKeepNulls: true,
		orderBy:      orderSortsRows,
	},
	collectList: {
		aliases:      []string{collectSet},
		args:         1,
		returns:      arrayType,
		plain:        newCollection,
		distinct:     newCollection,
		collects:     true,
		limit:        arrayCap,
		canKeepNulls: true,
		orderBy:      orderSortsRows,
	},
	stringAgg: {
		aliases:  []string{"group_concat", "listagg"},
		args:     2,
		check:    checkSeparator,
		returns:  always(value.KindString),
		plain:    newCollection,
		distinct: newCollection,
		collects: true,
		limit:    arrayCap,
		orderBy:  orderSortsRows,
	},
	median: {
		args:      1,
		returns:   quantileType,
		plain:     newQuantile,
		collects:  true,
		limit:     arrayCap,
		needs:     record.NotANumber,
		keepsUnit: true,
	},
	quantileCont: {
		aliases:   []string{"percentile_cont"},
		args:      2,
		check:     checkFractions,
		returns:   quantileType,
		plain:     newQuantile,
		collects:  true,
		limit:     arrayCap,
		needs:     record.NotANumber,
		keepsUnit: true,
		orderBy:   orderSortsValues,
	},
	Mode: {
		args:     1,
		returns:  argumentType,
		plain:    newMode,
		collects: true,
		limit:    arrayCap,
		picks:    true,
		orderBy:  orderBreaksTies,
	},
	Histogram: {
		args:     1,
		returns:  always(value.KindJSON),
		plain:    newHistogram,
		collects: true,
		limit:    arrayCap,
	},
	"sum": {
		args:      1,
		returns:   sumType,
		plain:     func(Spec) accumulator { return &sum{} },
		needs:     record.NotANumber,
		keepsUnit: true,
	},
	"avg": {
		args:      1,
		returns:   always(value.KindFloat),
		plain:     func(Spec) accumulator { return &average{} },
		needs:     record.NotANumber,
		keepsUnit: true,
	},
	"first": {
		aliases:      []string{"any_value", "arbitrary"},
		args:         1,
		returns:      argumentType,
		plain:        func(Spec) accumulator { return &firstLast{direction: lowest} },
		picks:        true,
		canKeepNulls: true,
		orderBy:      orderSortsRows,
	},
	"last": {
		args:         1,
		returns:      argumentType,
		plain:        func(Spec) accumulator { return &firstLast{direction: highest} },
		picks:        true,
		canKeepNulls: true,
		orderBy:      orderSortsRows,
	},
	"min": {
		args:    1,
		returns: argumentType,
		plain:   newMin,
		picks:   true,
		ranks:   true,
	},
	"max": {
		args:    1,
		returns: argumentType,
		plain:   newMax,
		picks:   true,
		ranks:   true,
	},
	"min_by": {
		aliases:      []string{"arg_min"},
		args:         2,
		returns:      argumentType,
		plain:        newMin,
		picks:        true,
		ranks:        true,
		canKeepNulls: true,
		orderBy:      orderRefused,
	},
	"max_by": {
		aliases:      []string{"arg_max"},
		args:         2,
		returns:      argumentType,
		plain:        newMax,
		picks:        true,
		ranks:        true,
		canKeepNulls: true,
		orderBy:      orderRefused,
	},
	"variance": {
		aliases: []string{"var_samp"},
		args:    1,
		returns: always(value.KindFloat),
		plain:   func(Spec) accumulator { return &variance{unbiased: true} },
		needs:   record.NotANumber,
	},
	"stddev": {
		aliases:   []string{"stddev_samp"},
		args:      1,
		returns:   always(value.KindFloat),
		plain:     func(Spec) accumulator { return &variance{unbiased: true, root: true} },
		needs:     record.NotANumber,
		keepsUnit: true,
	},
	"var_pop": {
		args:    1,
		returns: always(value.KindFloat),
		plain:   func(Spec) accumulator { return &variance{} },
		needs:   record.NotANumber,
	},
	"stddev_pop": {
		args:      1,
		returns:   always(value.KindFloat),
		plain:     func(Spec) accumulator { return &variance{root: true} },
		needs:     record.NotANumber,
		keepsUnit: true,
	},
	"bool_or": {
		args:    1,
		returns: always(value.KindBool),
		plain:   func(Spec) accumulator { return &boolean{ifMixed: true} },
		needs:   record.NotABoolean,
	},
	"bool_and": {
		args:    1,
		returns: always(value.KindBool),
		plain:   func(Spec) accumulator { return &boolean{ifMixed: false} },
		needs:   record.NotABoolean,
	},
	"approx_distinct": {
		aliases: []string{"approx_count_distinct"},
		args:    1,
		returns: always(value.KindInt),
		plain:   func(Spec) accumulator { return &approxDistinct{} },
	},
	"approx_quantile": {
		args:      2,
		check:     checkQuantile,
		returns:   always(value.KindFloat),
		plain:     newApproxQuantile,
		needs:     record.NotANumber,
		keepsUnit: true,
	},
	Funnel: {
		args:         2,
		takesOneMore: true,
		returns:      funnelType,
		plain:        newFunnel,
		collects:     true,
		limit:        funnelCap,
		orderBy:      orderRefused,
	},
}

// aliases maps each other name of an aggregate to its canonical name.
var aliases = func() map[string]string {
	canonical := map[string]string{}
	for name, d := range definitions {
		for _, alias := range d.aliases {
			canonical[alias] = name
		}
	}
	return canonical
}()

func canonicalName(name string) string { return cmp.Or(aliases[name], name) }

// Names returns every name by which a query can call an aggregate function, sorted.
func Names() []string {
	names := slices.Collect(maps.Keys(definitions))
	names = slices.AppendSeq(names, maps.Keys(aliases))
	slices.Sort(names)
	return names
}

// CanKeepNulls reports whether the named aggregate allows RESPECT NULLS.
func CanKeepNulls(name string) bool { return definitions[canonicalName(name)].canKeepNulls }

// Picks reports whether the result of the named aggregate is one of its first argument's values.
func Picks(name string) bool { return definitions[canonicalName(name)].picks }

func always(kind value.Kind) func(Spec) *format.Type {
	return func(Spec) *format.Type { return format.TypeOf(kind) }
}

func argumentType(s Spec) *format.Type { return s.Args[0].Type }

func arrayType(s Spec) *format.Type { return format.ArrayOf(s.Args[0].Type) }

func sumType(s Spec) *format.Type {
	if t := s.Args[0].Type; t.Is(value.KindInt) || t.Is(value.KindBool) {
		return format.TypeOf(value.KindInt)
	}
	return format.TypeOf(value.KindFloat)
}

func checkQuantile(s Spec) error {
	if _, ok := s.Quantile(); !ok {
		return &expr.ArgumentError{Index: 1, Message: "the quantile must be a constant from 0 to 1"}
	}
	return nil
}

func checkSeparator(s Spec) error {
	if _, isConstant := s.Args[1].Value(); !isConstant {
		return &expr.ArgumentError{Index: 1, Message: "the separator must be a constant, such as ', '"}
	}
	return nil
}
