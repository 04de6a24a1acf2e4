package mapping

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxFilters = 16
	// maxDivisor keeps long division within 64 bits.
	maxDivisor = 1_000_000_000_000_000_000
)

// filter is one step of a placeholder's chain.
type filter struct {
	name string
	args []string
	// apply appends the result to dst. False makes it NULL. It is nil for default.
	apply func(dst, src []byte) ([]byte, bool)
}

// changesText is false for default, which only stands in for NULL.
func (f filter) changesText() bool { return f.apply != nil }

// foldsCase reports whether the result is the same for a value in any letter case.
func (f filter) foldsCase() bool { return f.name == "lower" || f.name == "upper" || f.name == "uuid" }

var filterUsage = map[string]string{
	"lower": "lower", "upper": "upper", "hex": "hex", "md5": "md5", "sha1": "sha1", "sha256": "sha256", "date": "date",
	"default": "default('x')", "replace": "replace('a','b'), where a is not empty", "uuid": "uuid or uuid('swap')",
	"mod": "mod(n), with n from 1 to 10^18", "div": "div(n), with n from 1 to 10^18", "json": "json('$.a.b[0]')",
}

var plainFilters = map[string]func(dst, src []byte) ([]byte, bool){
	"lower": func(dst, src []byte) ([]byte, bool) { return appendMapped(dst, src, unicode.ToLower), true },
	"upper": func(dst, src []byte) ([]byte, bool) { return appendMapped(dst, src, unicode.ToUpper), true },
	"hex":   func(dst, src []byte) ([]byte, bool) { return hex.AppendEncode(dst, src), true },
	"uuid":  func(dst, src []byte) ([]byte, bool) { return appendUUID(dst, src, false) },
	"date":  appendDate,
	"md5": func(dst, src []byte) ([]byte, bool) {
		sum := md5.Sum(src)
		return hex.AppendEncode(dst, sum[:]), true
	},
	"sha1": func(dst, src []byte) ([]byte, bool) {
		sum := sha1.Sum(src)
		return hex.AppendEncode(dst, sum[:]), true
	},
	"sha256": func(dst, src []byte) ([]byte, bool) {
		sum := sha256.Sum256(src)
		return hex.AppendEncode(dst, sum[:]), true
	},
}

func newFilter(name string, args []string) (filter, error) {
	usage, exists := filterUsage[name]
	if !exists {
		return filter{}, fmt.Errorf("there is no filter %q%s", name, suggest(name, slices.Sorted(maps.Keys(filterUsage))))
	}
	f := filter{name: name, args: args}
	switch {
	case len(args) == 0:
		f.apply = plainFilters[name]
	case name == "default" && len(args) == 1:
		return f, nil
	case name == "replace" && len(args) == 2 && args[0] != "":
		from, to := []byte(args[0]), args[1]
		f.apply = func(dst, src []byte) ([]byte, bool) { return appendReplaced(dst, src, from, to), true }
	case name == "uuid" && len(args) == 1 && strings.EqualFold(args[0], "swap"):
		f.apply = func(dst, src []byte) ([]byte, bool) { return appendUUID(dst, src, true) }
	case (name == "mod" || name == "div") && len(args) == 1:
		if n, err := strconv.ParseUint(args[0], 10, 64); err == nil && n > 0 && n <= maxDivisor {
			remainder := name == "mod"
			f.apply = func(dst, src []byte) ([]byte, bool) { return appendDivided(dst, src, n, remainder) }
		}
	case name == "json" && len(args) == 1:
		if path, valid := parseJSONPath(args[0]); valid {
			f.apply = path.appendValue
		}
	}
	if f.apply == nil {
		return filter{}, fmt.Errorf("the filter %s is written %s", name, usage)
	}
	return f, nil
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

// appendMapped changes letter case, and leaves bytes that are not UTF-8 alone.
func appendMapped(dst, src []byte, to func(rune) rune) []byte {
	for len(src) > 0 {
		r, size := utf8.DecodeRune(src)
		if r == utf8.RuneError {
			dst = append(dst, src[:size]...)
		} else {
			dst = utf8.AppendRune(dst, to(r))
		}
		src = src[size:]
	}
	return dst
}

func appendReplaced(dst, src, from []byte, to string) []byte {
	for {
		before, after, found := bytes.Cut(src, from)
		if dst = append(dst, before...); !found {
			return dst
		}
		dst, src = append(dst, to...), after
	}
}

// appendUUID takes 16 bytes, or a UUID as text. Swap undoes UUID_TO_BIN(…, 1).
func appendUUID(dst, src []byte, swap bool) ([]byte, bool) {
	var raw [16]byte
	if len(src) == len(raw) {
		copy(raw[:], src)
	} else {
		var buffer [36]byte
		digits := appendReplaced(buffer[:0], src[:min(len(src), len(buffer)+1)], []byte("-"), "")
		if len(digits) != 2*len(raw) {
			return dst, false
		}
		if _, err := hex.Decode(raw[:], digits); err != nil {
			return dst, false
		}
	}
	groups := [...][]byte{raw[:4], raw[4:6], raw[6:8], raw[8:10]}
	if swap {
		groups[0], groups[1], groups[2] = raw[4:8], raw[2:4], raw[:2]
	}
	for _, group := range groups {
		dst = append(hex.AppendEncode(dst, group), '-')
	}
	return hex.AppendEncode(dst, raw[10:]), true
}

func appendDate(dst, src []byte) ([]byte, bool) {
	const layout = "####-##-##"
	var ends [len(layout) + 1]bool
	date := src[:min(len(src), len(layout))]
	return append(dst, date...), markLayout(string(date), layout, digitChars, ends[:])
}

// appendDivided divides a number of any length as SQL's DIV and MOD do: towards
// zero. Only a whole number has a remainder.
func appendDivided(dst, src []byte, n uint64, remainder bool) ([]byte, bool) {
	digits, negative := bytes.CutPrefix(src, []byte("-"))
	if !remainder {
		digits, _, _ = bytes.Cut(digits, []byte("."))
	}
	if len(digits) == 0 || len(digits) > maxDigits {
		return dst, false
	}
	var buffer [maxDigits]byte
	result, rest := buffer[:0], uint64(0)
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return dst, false
		}
		rest = rest*10 + uint64(digit-'0')
		if rest >= n || len(result) > 0 {
			result, rest = append(result, '0'+byte(rest/n)), rest%n
		}
	}
	if remainder || len(result) == 0 {
		if !remainder {
			rest = 0
		}
		result = strconv.AppendUint(buffer[:0], rest, 10)
	}
	if negative && result[0] != '0' {
		dst = append(dst, '-')
	}
	return append(dst, result...), true
}
