package verify

import (
	"testing"
	"time"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

func TestAgrees(t *testing.T) {
	const null = "<null>"
	for _, c := range []struct {
		kind         schema.Kind
		row          string
		same, differ []string
	}{
		{schema.Decimal, "4.90", []string{"4.9", "4.900", "49e-1"}, []string{"4.91", "", null, "49/10", "1e999999999"}},
		{schema.Integer, "9007199254740993", []string{"9007199254740993.0"}, []string{"9007199254740992"}},
		{schema.Integer, "10", []string{"010"}, []string{"8", "0xa", "true0"}},
		{schema.Integer, "1", []string{"true"}, []string{"false", null}},
		{schema.Integer, "0", []string{"false", null}, []string{"true"}},
		{schema.Integer, null, []string{null, ""}, []string{"0"}},
		{schema.Float, "0.1", []string{"0.10000000149011612"}, []string{"0.1001", "NaN"}},
		{schema.Text, "1.0", nil, []string{"1", "1.00", null}},
		{schema.Text, "", []string{null}, []string{" "}},
		{schema.Text, `{"a": 1}`, []string{`{"a":1}`}, []string{`{"a":2}`}},
		{schema.JSON, `{"a": 1, "b": "x"}`, []string{`{"b":"x","a":1.0}`}, []string{`{"a":1}`}},
		{schema.JSON, `"x"`, []string{"x"}, []string{"y"}},
		{schema.Binary, "\xff\x00", []string{"/wA=", "FF00"}, []string{"\xff"}},
		{schema.Date, "2025-03-04", []string{"2025-03-04T00:00:00+08:00"}, []string{"2025-03-05"}},
		{
			schema.DateTime, "2025-03-04 05:06:07.500",
			[]string{"2025-03-04T05:06:07.5Z", "2025-03-04T06:06:07.5+01:00", "1741064767500"}, []string{"2025-03-04T05:06:08.5Z"},
		},
	} {
		row := rows.Value{State: rows.Known, Text: []byte(c.row)}
		if c.row == null {
			row = rows.Value{State: rows.Null}
		}
		for want, values := range map[bool][]string{true: c.same, false: c.differ} {
			for _, value := range values {
				cached := []byte(value)
				if value == null {
					cached = nil
				}
				if agrees(schema.Column{Kind: c.kind, Type: string(c.kind)}, row, cached, time.UTC) != want {
					t.Errorf("%s %q and cached %q: want %t", c.kind, c.row, value, want)
				}
			}
		}
	}
}
