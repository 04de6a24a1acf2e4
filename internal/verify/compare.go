package verify

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"math"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

// agrees reports whether a cached value is one of the ways in which
// applications write the row's. A nil value is JSON's null, or was left out.
func agrees(column schema.Column, row rows.Value, cached []byte, location *time.Location) bool {
	want, got := string(row.Text), string(cached)
	switch {
	case row.State == rows.Unknown:
		return true
	case row.State == rows.Null:
		return got == ""
	case cached == nil:
		return isEmpty(column, want)
	case want == got:
		return true
	}
	switch column.Kind {
	case schema.Integer, schema.Decimal, schema.Bit, schema.Year:
		return sameNumber(want, got)
	case schema.Float:
		return closeFloats(want, got, column.Type == "float")
	case schema.Date, schema.DateTime, schema.Timestamp:
		return sameMoment(want, got, location)
	case schema.Binary:
		return got == base64.StdEncoding.EncodeToString(row.Text) || strings.EqualFold(strings.ReplaceAll(got, "-", ""), hex.EncodeToString(row.Text))
	case schema.JSON:
		return sameJSON(row.Text, cached) || sameJSON(row.Text, strconv.AppendQuote(nil, got))
	default: // MariaDB's JSON is text
		return bytes.ContainsAny(row.Text, "{[") && sameJSON(row.Text, cached)
	}
}

// isEmpty reports whether an encoder that omits empty fields would omit this one.
func isEmpty(column schema.Column, value string) bool {
	numeric := slices.Contains([]schema.Kind{schema.Integer, schema.Decimal, schema.Bit, schema.Float}, column.Kind)
	return value == "" || numeric && sameNumber(value, "0") || column.Kind == schema.JSON && value == "null"
}

// number bounds the exponent, which would otherwise be worked out in full.
var number = regexp.MustCompile(`^[-+]?\d{1,100}(\.\d{0,100})?([eE][-+]?\d{1,3})?$`)

var truthValues = map[string]string{"true": "1", "false": "0"}

func sameNumber(want, got string) bool {
	if got = cmp.Or(truthValues[strings.ToLower(got)], got); !number.MatchString(got) {
		return false
	}
	a, valid := new(big.Rat).SetString(want)
	b, _ := new(big.Rat).SetString(got)
	return valid && b != nil && a.Cmp(b) == 0
}

// closeFloats allows for a FLOAT's being shown with six digits, and read with seventeen.
func closeFloats(want, got string, single bool) bool {
	a, wantErr := strconv.ParseFloat(want, 64)
	b, gotErr := strconv.ParseFloat(got, 64)
	tolerance := 1e-15
	if single {
		tolerance = 1e-5
	}
	return wantErr == nil && gotErr == nil && math.Abs(a-b) <= tolerance*math.Abs(a)
}

// sameMoment takes the same time on the clock, and the same instant in another zone or as Unix time.
func sameMoment(want, got string, location *time.Location) bool {
	row, valid := parseMoment(want, location)
	if !valid {
		return false
	}
	if got == strconv.FormatInt(row.Unix(), 10) || got == strconv.FormatInt(row.UnixMilli(), 10) {
		return true
	}
	cached, valid := parseMoment(got, location)
	const clock = "2006-01-02 15:04:05.999999"
	return valid && (cached.Equal(row) || cached.Format(clock) == row.Format(clock))
}

func parseMoment(text string, location *time.Location) (time.Time, bool) {
	for _, layout := range []string{time.DateTime, time.DateTime + "Z07:00", time.DateOnly} {
		if moment, err := time.ParseInLocation(layout, strings.Replace(text, "T", " ", 1), location); err == nil {
			return moment, true
		}
	}
	return time.Time{}, false
}

func sameJSON(a, b []byte) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}
