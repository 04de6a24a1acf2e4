package mapping

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"invalidator/canal/schema"
)

const (
	maxFilters = 16
	// maxDivisor keeps long division within 64 bits.
	maxDivisor = 1_000_000_000_000_000_000
)

// transform appends a filter's result to dst. False makes it NULL.
type transform = func(dst, src []byte) ([]byte, bool)

// filterType is all that is known of a filter by its name.
type filterType struct {
	// usage shows the arguments, if there are any.
	usage string
	// build returns nil if the arguments are wrong.
	build func(args []string) transform
	// result holds whatever the filter returns. It is zero where that depends on
	// the input's shape, which shape.through must then follow.
	result shape
	// takes lists the kinds of column that it can be given. Nil means all.
	takes []schema.Kind
	// foldsCase says that the result is the same for a value in any letter case.
	foldsCase bool
}

var dividends = []schema.Kind{schema.Integer, schema.Decimal, schema.Bit, schema.Year, schema.Enum, schema.Text, schema.Binary}

var filterTypes = map[string]*filterType{
	"default": {usage: "('x')"},
	"lower":   {build: noArgs(appendLower), foldsCase: true},
	"upper":   {build: noArgs(appendUpper), foldsCase: true},
	"replace": {usage: "('a','b'), where a is not empty", build: buildReplace},
	"hex":     {build: noArgs(appendHex), result: shape{kind: hexShape}},
	"md5":     {build: noArgs(appendMD5), result: shape{kind: hexShape, digits: 32}},
	"sha1":    {build: noArgs(appendSHA1), result: shape{kind: hexShape, digits: 40}},
	"sha256":  {build: noArgs(appendSHA256), result: shape{kind: hexShape, digits: 64}},
	"mod":     {usage: "(n), with n from 1 to 10^18", build: buildDivision(true), result: shape{kind: integerShape}, takes: dividends},
	"div":     {usage: "(n), with n from 1 to 10^18", build: buildDivision(false), result: shape{kind: integerShape}, takes: dividends},
	"uuid": {
		usage: " or uuid('swap')", build: buildUUID, result: shape{kind: uuidShape},
		takes: []schema.Kind{schema.Binary, schema.Text, schema.UUID}, foldsCase: true,
	},
	"date": {
		build: noArgs(appendDate), result: shape{kind: dateShape},
		takes: []schema.Kind{schema.Date, schema.DateTime, schema.Timestamp, schema.Text},
	},
	"json": {
		usage: "('$.a.b[0]')", build: buildJSON, result: shape{kind: anyShape},
		takes: []schema.Kind{schema.JSON, schema.Text, schema.Binary},
	},
}

// filter is one step of a placeholder's chain.
type filter struct {
	*filterType
	name string
	args []string
	// apply is nil for default.
	apply transform
}

// changesText is false for default, which only stands in for NULL.
func (f filter) changesText() bool { return f.apply != nil }

// foldCase reports whether the filters make the same of a value in any letter case.
func foldCase(filters []filter) bool {
	return slices.ContainsFunc(filters, func(f filter) bool { return f.foldsCase })
}

func newFilter(name string, args []string) (filter, error) {
	f := filter{filterType: filterTypes[name], name: name, args: args}
	switch {
	case f.filterType == nil:
		return filter{}, fmt.Errorf("there is no filter %q%s", name, Suggest(name, slices.Sorted(maps.Keys(filterTypes))))
	case name != "default":
		f.apply = f.build(args)
	case len(args) == 1:
		return f, nil
	}
	if f.apply == nil {
		return filter{}, fmt.Errorf("the filter %s is written %[1]s%s", name, f.usage)
	}
	return f, nil
}

func noArgs(apply transform) func([]string) transform {
	return func(args []string) transform {
		if len(args) > 0 {
			return nil
		}
		return apply
	}
}

func buildReplace(args []string) transform {
	if len(args) != 2 || args[0] == "" {
		return nil
	}
	from, to := []byte(args[0]), args[1]
	return func(dst, src []byte) ([]byte, bool) { return appendReplaced(dst, src, from, to), true }
}

func buildUUID(args []string) transform {
	swap := len(args) == 1 && strings.EqualFold(args[0], "swap")
	if len(args) > 0 && !swap {
		return nil
	}
	return func(dst, src []byte) ([]byte, bool) { return appendUUID(dst, src, swap) }
}

func buildDivision(remainder bool) func([]string) transform {
	return func(args []string) transform {
		if len(args) != 1 {
			return nil
		}
		n, err := strconv.ParseUint(args[0], 10, 64)
		if err != nil || n == 0 || n > maxDivisor {
			return nil
		}
		return func(dst, src []byte) ([]byte, bool) { return appendDivided(dst, src, n, remainder) }
	}
}

func buildJSON(args []string) transform {
	if len(args) != 1 {
		return nil
	}
	path, valid := parseJSONPath(args[0])
	if !valid {
		return nil
	}
	return path.appendValue
}

// scratch holds the values between one filter and the next.
type scratch [2][]byte

// run passes a value, or NULL if it is not present, through the filters. The
// result lasts until the next run.
func (s *scratch) run(filters []filter, text []byte, present bool) ([]byte, bool) {
	for i := range filters {
		switch f := &filters[i]; {
		case present && f.apply != nil:
			text, present = f.apply(s[0][:0], text)
		case !present && f.apply == nil:
			text, present = append(s[0][:0], f.args[0]...), true
		default:
			continue
		}
		s[0], s[1] = s[1], text
	}
	return text, present
}
