package mapping

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"invalidator/canal/schema"
)

var (
	numberText = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$|^0[xX][[:xdigit:]]+$|^0[bB][01]+$`)
	momentText = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)?[ T]?(-?\d{1,3}:\d\d)?(:\d\d)?(?:\.(\d+))?$`)
)

// spell writes a value that a person typed as the column's rows spell it.
func spell(column schema.Column, value string) (string, error) {
	spelled, valid := spellAs(column, value)
	if !valid {
		return "", fmt.Errorf("the %s column %q cannot hold %q%s", column.Kind, column.Name, value, suggest(value, column.Labels))
	}
	return spelled, nil
}

func spellAs(column schema.Column, value string) (spelled string, valid bool) {
	switch column.Kind {
	case schema.Integer, schema.Bit, schema.Year, schema.Decimal, schema.Float:
		return spellNumber(column, value)
	case schema.Date, schema.Time, schema.DateTime, schema.Timestamp:
		return spellMoment(column, value)
	case schema.Enum:
		if i := indexFold(column.Labels, value); i >= 0 && !slices.Contains(column.Labels, value) {
			return column.Labels[i], true
		}
		return value, value == "" || slices.Contains(column.Labels, value)
	case schema.Set:
		wanted := strings.FieldsFunc(value, func(r rune) bool { return r == ',' })
		members := slices.DeleteFunc(slices.Clone(column.Labels), func(label string) bool { return indexFold(wanted, label) < 0 })
		return strings.Join(members, ","), len(members) == len(wanted)
	default:
		if column.Type == "binary" {
			value += strings.Repeat("\x00", max(0, column.Length-len(value)))
		}
		return value, true
	}
}

func spellNumber(column schema.Column, value string) (string, bool) {
	if truth, isWord := truthWords[strings.ToLower(value)]; isWord {
		value = map[bool]string{true: "1", false: "0"}[truth]
	}
	if len(value) > maxName || !numberText.MatchString(value) {
		return value, false
	}
	number, valid := new(big.Rat).SetString(value)
	if !valid || column.Kind == schema.Float {
		return value, valid
	}
	if column.Kind == schema.Year && number.Sign() == 0 {
		return "0000", true
	}
	digits, _ := number.FloatPrec()
	return number.FloatString(max(digits, column.Scale)), digits <= column.Scale
}

func spellMoment(column schema.Column, value string) (string, bool) {
	match := momentText.FindStringSubmatch(value)
	if match == nil {
		return value, false
	}
	date, fraction := match[1], strings.TrimRight(match[4], "0")
	clock := match[2] + match[3]
	clock += "00:00:00"[min(8, len(match[3])+5*min(1, len(match[2]))):]
	if clock[1] == ':' {
		clock = "0" + clock
	}
	if column.Scale > 0 {
		clock += "." + (fraction + "000000")[:column.Scale]
	}
	fits := len(fraction) <= column.Scale && value != ""
	switch column.Kind {
	case schema.Date:
		return date, fits && date != "" && clock == "00:00:00"
	case schema.Time:
		return clock, fits && date == ""
	default:
		return date + " " + clock, fits && date != ""
	}
}
