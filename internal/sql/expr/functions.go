package expr

import (
	"math"
	"net/url"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/decimal"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/sql/web"
)

// functions is the table of built-in functions and operators. A query can call the names in lower case. Operators
// have symbols or names in upper case, so that only the planner can call them. Checkpoints store all these names.
//
// Each entry gives the least and the most arguments, the result's type, the explanation of a NULL result, the
// implementation, and any traits.
var functions = map[string]function{
	// Arithmetic, in arithmetic.go.
	"+":      define(2, 2, sumType, explainSum, prepared(prepareAdd), infix),
	"-":      define(2, 2, differenceType, explainSum, prepared(prepareSubtract), infix),
	"*":      define(2, 2, scaledType, explainRange, scaling(multiply), infix),
	"/":      define(2, 2, quotientType, numbersFrom(0), scaling(divide), infix),
	"%":      define(2, 2, numberType, numbersFrom(0), withScratch(remainder), infix),
	"NEGATE": define(1, 1, scaledType, numbersFrom(0), withScratch(unaryMinus)),

	// Comparisons, in compare.go.
	"=":                define(2, 2, boolType, noLoss, equality(true), infix),
	"<>":               define(2, 2, boolType, noLoss, equality(false), infix),
	"<":                define(2, 2, boolType, explainOrder, inequality(isLess), infix),
	"<=":               define(2, 2, boolType, explainOrder, inequality(isLessOrEqual), infix),
	">":                define(2, 2, boolType, explainOrder, inequality(isGreater), infix),
	">=":               define(2, 2, boolType, explainOrder, inequality(isGreaterOrEqual), infix),
	"IS DISTINCT FROM": define(2, 2, boolType, noLoss, comparing(comparer.distinct), infix, takesNulls),
	"IN":               define(2, many, boolType, noLoss, prepared(prepareIn), takesNulls),
	"nullif":           define(2, 2, firstType, noLoss, comparing(comparer.nullif), takesNulls),
	"least":            define(1, many, CommonType, explainOrder, extreme(-1), takesNulls),
	"greatest":         define(1, many, CommonType, explainOrder, extreme(1), takesNulls),

	// Logic and NULLs, in logic.go.
	"AND":       define(2, 2, boolType, noLoss, connective(false), infix, takesNulls),
	"OR":        define(2, 2, boolType, noLoss, connective(true), infix, takesNulls),
	"NOT":       define(1, 1, boolType, always(record.NotABoolean), simple(not)),
	"IS NULL":   define(1, 1, boolType, noLoss, simple(isNull), takesNulls),
	"IS TRUE":   define(1, 1, boolType, noLoss, simple(isTrue), takesNulls),
	"IS FALSE":  define(1, 1, boolType, noLoss, simple(isFalse), takesNulls),
	"CASE":      define(2, many, choiceType, noLoss, simple(searchedCase), takesNulls),
	"if":        define(2, 3, choiceType, noLoss, simple(searchedCase), takesNulls),
	"coalesce":  define(1, many, CommonType, noLoss, simple(coalesce), takesNulls),
	KeepNull:    define(1, 1, firstType, noLoss, simple(keepNull), takesNulls),
	RestoreNull: define(1, 1, firstType, noLoss, simple(restoreNull)),

	// Casts other than to times, in cast.go. The sizes of a type are further arguments, and are constants.
	"BIGINT":  define(1, 1, intType, explainRange, withScratch(castToInteger)),
	"DOUBLE":  define(1, 1, floatType, explainRange, withScratch(castToDouble)),
	"DECIMAL": define(1, 3, decimalType, explainRange, withScratch(castToDecimal)),
	"BOOLEAN": define(1, 1, boolType, always(record.NotABoolean), simple(castToBoolean)),
	"VARCHAR": define(1, 2, textType, noLoss, withScratch(castToText), onBytes),

	// Mathematics, in math.go.
	"abs":     define(1, 1, numberType, numbersFrom(0), withScratch(absolute)),
	"sign":    define(1, 1, intType, numbersFrom(0), simple(signOf)),
	"round":   define(1, 2, numberType, numbersFrom(0), rounding(decimal.HalfAwayFromZero, math.Round)),
	"trunc":   define(1, 2, numberType, numbersFrom(0), rounding(decimal.TowardZero, math.Trunc)),
	"floor":   define(1, 2, numberType, numbersFrom(0), rounding(decimal.Down, math.Floor)),
	"ceil":    define(1, 2, numberType, numbersFrom(0), rounding(decimal.Up, math.Ceil)),
	"mod":     define(2, 2, numberType, numbersFrom(0), withScratch(remainder)),
	"power":   define(2, 2, floatType, numbersFrom(0), binaryFloat(math.Pow)),
	"atan2":   define(2, 2, floatType, numbersFrom(0), binaryFloat(math.Atan2)),
	"log":     define(1, 2, floatType, numbersFrom(0), simple(logarithm)),
	"log10":   define(1, 1, floatType, numbersFrom(0), unaryFloat(log10)),
	"log2":    define(1, 1, floatType, numbersFrom(0), unaryFloat(math.Log2)),
	"ln":      define(1, 1, floatType, numbersFrom(0), unaryFloat(math.Log)),
	"exp":     define(1, 1, floatType, numbersFrom(0), unaryFloat(math.Exp)),
	"sqrt":    define(1, 1, floatType, numbersFrom(0), unaryFloat(math.Sqrt)),
	"sin":     define(1, 1, floatType, numbersFrom(0), unaryFloat(math.Sin)),
	"cos":     define(1, 1, floatType, numbersFrom(0), unaryFloat(math.Cos)),
	"tan":     define(1, 1, floatType, numbersFrom(0), unaryFloat(math.Tan)),
	"asin":    define(1, 1, floatType, numbersFrom(0), unaryFloat(math.Asin)),
	"acos":    define(1, 1, floatType, numbersFrom(0), unaryFloat(math.Acos)),
	"atan":    define(1, 1, floatType, numbersFrom(0), unaryFloat(math.Atan)),
	"radians": define(1, 1, floatType, numbersFrom(0), unaryFloat(radians)),
	"degrees": define(1, 1, floatType, numbersFrom(0), unaryFloat(degrees)),
	"pi":      define(0, 0, floatType, noLoss, simple(pi)),

	// Text, in strings.go.
	"||":          define(2, 2, joinedType, always(record.TooLong), withScratch(concatEither), onBytes, infix),
	"concat":      define(1, many, joinedType, always(record.TooLong), withScratch(concatEither), onBytes, takesNulls),
	"concat_ws":   define(2, many, textType, explainJoining, withScratch(concatWithSeparator), onBytes, takesNulls),
	"lower":       define(1, 1, textType, always(record.TooLong), mapText(strings.ToLower), onBytes),
	"upper":       define(1, 1, textType, always(record.TooLong), mapText(strings.ToUpper), onBytes),
	"reverse":     define(1, 1, textType, noLoss, mapText(reverse), onBytes),
	"md5":         define(1, 1, textType, noLoss, mapText(md5Hex), onBytes, opaque),
	"sha256":      define(1, 1, textType, noLoss, mapText(sha256Hex), onBytes, opaque),
	"from_base64": define(1, 1, textType, noLoss, simple(fromBase64), onBytes),
	"chr":         define(1, 1, textType, numbersFrom(0), simple(chr), onBytes),
	"length":      define(1, 1, intType, noLoss, orForArray(simple(countCharacters), arrayLength), onBytes),
	"trim":        define(1, 2, textType, noLoss, trimming(strings.Trim), onBytes),
	"ltrim":       define(1, 2, textType, noLoss, trimming(strings.TrimLeft), onBytes),
	"rtrim":       define(1, 2, textType, noLoss, trimming(strings.TrimRight), onBytes),
	"starts_with": define(2, 2, boolType, noLoss, textPredicate(strings.HasPrefix), onBytes),
	"ends_with":   define(2, 2, boolType, noLoss, textPredicate(strings.HasSuffix), onBytes),
	"contains":    define(2, 2, boolType, noLoss, orForArray(textPredicate(strings.Contains), arrayContains), onBytes),
	"strpos":      define(2, 2, intType, noLoss, simple(strpos), onBytes),
	"substring":   define(2, 3, textType, numbersFrom(1), simple(substring), onBytes),
	"left":        define(2, 2, textType, numbersFrom(1), onSide(keepSide, leftSide), onBytes),
	"right":       define(2, 2, textType, numbersFrom(1), onSide(keepSide, rightSide), onBytes),
	"lpad":        define(2, 3, textType, explainPadding, onSide(pad, leftSide), onBytes),
	"rpad":        define(2, 3, textType, explainPadding, onSide(pad, rightSide), onBytes),
	"split_part":  define(3, 3, textType, numbersFrom(2), simple(splitPart), onBytes),
	"replace":     define(3, 3, textType, always(record.TooLong), simple(replace), onBytes),

	// Patterns, in patterns.go.
	"LIKE":           define(2, 3, boolType, noLoss, like(keepCase), onBytes, infix),
	"ILIKE":          define(2, 3, boolType, noLoss, like(strings.ToLower), onBytes, infix),
	"regexp_like":    define(2, 3, boolType, noLoss, prepared(regexpLike), onBytes),
	"regexp_extract": define(2, 3, textType, noLoss, prepared(regexpExtract), onBytes),
	"regexp_replace": define(3, 4, textType, always(record.TooLong), prepared(regexpReplace), onBytes),

	// URLs, in url.go.
	"url_scheme":   define(1, 1, textType, noLoss, urlPart(urlScheme), onBytes),
	"url_host":     define(1, 1, textType, noLoss, urlPart(web.URL.Host), onBytes),
	"url_domain":   define(1, 1, textType, noLoss, urlPart(web.URL.Domain), onBytes),
	"url_path":     define(1, 1, textType, noLoss, urlPart(urlPath), onBytes),
	"url_query":    define(1, 1, textType, noLoss, urlPart(urlQuery), onBytes),
	"url_fragment": define(1, 1, textType, noLoss, urlPart(urlFragment), onBytes),
	"url_port":     define(1, 1, intType, noLoss, simple(urlPort), onBytes),
	"url_param":    define(2, 2, textType, noLoss, simple(urlParam), onBytes),
	"url_decode":   define(1, 1, textType, noLoss, simple(urlDecode), onBytes),
	"url_encode":   define(1, 1, textType, always(record.TooLong), mapText(url.QueryEscape), onBytes, opaque),

	// Visitors and their addresses, in web.go.
	"user_agent":     define(1, 1, agentType, noLoss, packing(newAgentReader), packs),
	"traffic_source": define(2, 2, trafficType, noLoss, packing(newTrafficReader), packs, takesNulls),
	GeoIP:            define(1, 1, placeType, explainAddress, locating(&web.GeoIP{}), packs),
	"ip_in_range":    define(2, 2, boolType, explainAddress, prepared(prepareInRange)),

	// Reading times, in parse_time.go.
	"TIMESTAMP":    define(1, 2, timeType, timesAt(0), prepared(castToTimestamp)),
	"strptime":     define(2, 3, timeType, explainParsing, prepared(parseTime)),
	"to_timestamp": define(1, 3, timeType, explainParsing, prepared(parseTime)),
	AtTimeZone:     define(2, 2, timeType, timesAt(0), prepared(atTimeZone), infix),

	// Taking times apart, in calendar.go.
	"DATE":       define(1, 2, textType, timesAt(0), prepared(castToDate)).zoned(0),
	"strftime":   define(2, 3, textType, timesAt(0), prepared(strftime)).zoned(0),
	"date_trunc": define(2, 3, timeType, timesAt(1), prepared(dateTrunc)).zoned(1),
	"date_part":  define(2, 3, datePartType, timesAt(1), prepared(datePart)).zoned(1),
	"date_diff":  define(3, 4, intType, timesAt(1, 2), prepared(dateDiff)).zoned(1),
	"year":       define(1, 2, intType, timesAt(0), localPart("year")).zoned(0),
	"quarter":    define(1, 2, intType, timesAt(0), localPart("quarter")).zoned(0),
	"month":      define(1, 2, intType, timesAt(0), localPart("month")).zoned(0),
	"week":       define(1, 2, intType, timesAt(0), localPart("week")).zoned(0),
	"day":        define(1, 2, intType, timesAt(0), localPart("day")).zoned(0),
	"dayofweek":  define(1, 2, intType, timesAt(0), localPart("dow")).zoned(0),
	"dayofyear":  define(1, 2, intType, timesAt(0), localPart("doy")).zoned(0),
	"hour":       define(1, 2, intType, timesAt(0), localPart("hour")).zoned(0),
	"minute":     define(1, 2, intType, timesAt(0), localPart("minute")).zoned(0),
	"second":     define(1, 2, intType, timesAt(0), localPart("second")).zoned(0),
	"epoch":      define(1, 1, floatType, timesAt(0), epochPart("epoch")),
	"epoch_ms":   define(1, 1, intType, timesAt(0), epochPart("epoch_ms")),
	"epoch_us":   define(1, 1, intType, timesAt(0), epochPart("epoch_us")),

	// JSON, in json.go.
	"parse_json": define(1, 1, unknownType, noLoss, batched(newJSONParser)),

	// Building arrays and objects and taking them apart, in composites.go.
	Array:     define(0, many, arrayType, explainSize, withScratch(buildArray), takesNulls),
	Object:    define(0, many, objectType, explainSize, withScratch(buildObject), takesNulls),
	"MEMBER":  define(2, 2, memberType, noLoss, entering(memberType, namedMember)),
	Element:   define(2, 2, elementType, explainIndex, entering(elementType, elementOf)),
	"to_json": define(1, 1, textType, explainSize, withScratch(toJSON)),

	// The key of count(DISTINCT (a, b)), in row.go.
	Row: define(2, many, textType, explainSize, withScratch(rowKey), takesNulls),

	// Arrays, in arrays.go. The functions that take a lambda are in lambda.go.
	"array_length":    define(1, 1, intType, noLoss, simple(arrayLength)),
	"array_contains":  define(2, 2, boolType, noLoss, simple(arrayContains)),
	"array_to_string": define(2, 2, textType, noLoss, onArray(arrayToString)),
	"list_concat":     define(1, many, mergedArrayType, explainArrays, withScratch(concatArrays), takesNulls),
	"list_distinct":   define(1, 1, mergedArrayType, explainArrays, onArray(distinctElements), sorts),
	"list_sort":       define(1, 1, mergedArrayType, explainArrays, onArray(sortElements), sorts),
	"split":           define(2, 2, textsType, explainJoining, withScratch(split), onBytes, takesNulls),

	// Funnels and paths, in journeys.go.
	Steps:              define(2, MaxSteps, intType, noLoss, simple(packSteps), takesNulls),
	"collapse_repeats": define(1, 1, firstType, always(record.NoArray), withScratch(collapseRepeats)),

	// Operators with which a stage reads the rows of the stage before it, in planner.go.
	"WINDOW":    define(2, 2, windowType, noLoss, withScratch(windowObject)),
	"WINDOW_ID": define(2, 2, textType, noLoss, withScratch(windowID)),
}

// aliases maps each other name of a function to its name in the table.
var aliases = map[string]string{
	"apply":            ListTransform,
	"array_apply":      ListTransform,
	"array_concat":     "list_concat",
	"array_distinct":   "list_distinct",
	"array_filter":     ListFilter,
	"array_join":       "array_to_string",
	"array_sort":       "list_sort",
	"array_transform":  ListTransform,
	"btrim":            "trim",
	"cardinality":      "array_length",
	"ceiling":          "ceil",
	"char_length":      "length",
	"character_length": "length",
	"date":             "DATE",
	"datediff":         "date_diff",
	"filter":           ListFilter,
	"from_unixtime":    "to_timestamp",
	"ifnull":           "coalesce",
	"instr":            "strpos",
	"len":              "length",
	"list_apply":       ListTransform,
	"list_contains":    "array_contains",
	"list_has":         "array_contains",
	"list_value":       Array,
	"nvl":              "coalesce",
	"pow":              "power",
	"regexp_matches":   "regexp_like",
	"str_split":        "split",
	"string_split":     "split",
	"string_to_array":  "split",
	"substr":           "substring",
	"transform":        ListTransform,
}

// spelledAs holds the functions whose calls are spelled as calls of another function with the same result.
var spelledAs = map[string]string{"log10": "log"}
