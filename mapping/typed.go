package mapping

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

var (
	numberText = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$|^0[xX][[:xdigit:]]+$|^0[bB][01]+$`)
	momentText = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)?[ T]?(?:(-?)(\d{1,3}):(\d\d)(?::(\d\d))?)?(?:\.(\d+))?$`)
)

// TypedRow returns a value for each of the table's columns. Those given are by
// column name, written as in a `where`; the others are unknown.
func TypedRow(table *schema.Table, values map[string]rows.Value) ([]rows.Value, error) {
	row := make([]rows.Value, len(table.Columns))
	for name, value := range values {
		i := table.ColumnIndex(name)
		if i < 0 {
			return nil, fmt.Errorf("%s has no column %q%s", table.Name, name, Suggest(name, columnNames(table.Columns)))
		}
		if value.State == rows.Known {
			spelled, err := spell(table.Columns[i], string(value.Text))
			if err != nil {
				return nil, err
			}
			value.Text = []byte(spelled)
		}
		row[i] = value
	}
	return row, nil
}

// spell writes a value that a person typed as the column's rows spell it.
func spell(column schema.Column, value string) (string, error) {
	spelled, valid := spellAs(column, value)
	if !valid {
		return "", fmt.Errorf("the %s column %q cannot hold %q%s", column.Kind, column.Name, value, Suggest(value, column.Labels))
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
	date, sign, hour, minute, second := match[1], match[2], match[3], match[4], match[5]
	clock := fmt.Sprintf("%s%02s:%02s:%02s", sign, hour, minute, second)
	fraction := strings.TrimRight(match[6], "0")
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
