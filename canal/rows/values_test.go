package rows

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"

	"invalidator/canal/schema"
	"invalidator/internal/servers"
)

// sample is a column type and values for it, as SQL separated by "|".
type sample struct{ sqlType, values string }

func labelList(n int) string {
	var labels []string
	for i := range n {
		labels = append(labels, fmt.Sprintf("'l%d'", i))
	}
	return strings.Join(labels, ",")
}

func commonSamples() []sample {
	const (
		integers = "0|-1|7|-1e30|1e30"
		decimals = "0|4.9|-4.9|-0.000000001|1000000000.01|-1e70|1e70|123456789012345678.000000001234"
		floats   = "0|-0e0|0.1|-1.5|1.2345678|12345.67|16777216|1e14|1e15|1e16|123456789012345678|1234567890123456.7|1e-14|1.5e-15|1e-16|3e38|1.2345678901234567e-7|1e-40"
		texts    = "''|'a'|' a  '|'é€Š'|'日本語'|'😀 '|'a\\0'|'Ġ†'"
		binaries = "''|0x00|0xFF0020|0x6120|0x0102030400"
	)
	samples := []sample{
		{"YEAR", "0|1901|2155"}, {"INT(8) ZEROFILL", integers}, {"DECIMAL(8,2) ZEROFILL", decimals}, {"DOUBLE ZEROFILL", "0|0.5|12"},
		{"DECIMAL", decimals}, {"DECIMAL(5,2)", decimals}, {"DECIMAL(9,9)", decimals}, {"DECIMAL(18,0)", decimals}, {"DECIMAL(65,30)", decimals},
		{"FLOAT", floats}, {"DOUBLE", floats}, {"FLOAT(10,2)", floats}, {"FLOAT(10,0)", floats}, {"DOUBLE(16,4)", floats},
		{"BIT", "0|1"}, {"BIT(9)", "0|257"}, {"BIT(64)", "5|~0"},
		{"DATE", "'0000-00-00'|'2024-00-00'|'0001-02-03'|'9999-12-31'"},
		{"POINT", "POINT(1,2)"},
		{"ENUM('a','é','it''s','') CHARSET latin1", "'a'|'é'|3|4|'none'"}, {"ENUM('a','日') CHARSET utf16", "1|2"},
		{"ENUM(" + labelList(300) + ")", "1|256|300"},
		{"SET('','a','é') CHARSET latin1", "0|1|3|6|7"}, {"SET(" + labelList(20) + ")", "1<<19|5"}, {"SET(" + labelList(64) + ")", "1<<63|~0"},
		{"CHAR(0)", "''"}, {"CHAR(255)", texts + "|REPEAT('😀',255)"}, {"VARCHAR(63)", texts}, {"VARCHAR(64)", texts},
		{"BINARY(5)", binaries}, {"VARBINARY(255)", binaries}, {"VARBINARY(256)", binaries},
		{"TINYBLOB", binaries}, {"BLOB", binaries}, {"MEDIUMTEXT", "REPEAT('x',70000)"}, {"LONGBLOB", binaries},
		{"JSON", `'null'|'true'|'-1'|'"é\\"\\\\\\n\\u0001\\u007f/"'|'{}'|'[]'|'[1.0,1e15,1.5e-20,0.1,-0.0,40000,-40000,3000000000,18446744073709551615]'` +
			`|'{"b":{"c":[null,false,{"":"x"}]},"aa":70000}'|JSON_OBJECT('big',REPEAT('x',70000),'n',70000,'a',JSON_ARRAY(REPEAT('y',70000),-70000,true))` +
			`|JSON_ARRAY(4.90,-0.05,DATE'2024-02-03',TIME'-101:02:03.4',TIMESTAMP'2024-02-03 04:05:06.000007',CAST(5 AS UNSIGNED))`},
	}
	for _, name := range []string{"TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT"} {
		samples = append(samples, sample{name, integers}, sample{name + " UNSIGNED", integers})
	}
	for _, name := range []string{"latin1", "utf8mb3", "utf8mb4", "ucs2", "utf16", "utf16le", "utf32", "sjis", "gbk"} {
		samples = append(samples, sample{"CHAR(8) CHARSET " + name, texts}, sample{"TINYTEXT CHARSET " + name, texts})
	}
	return append(samples, temporalSamples()...)
}

func temporalSamples() (samples []sample) {
	for scale := range maxTimeScale + 1 {
		samples = append(samples,
			sample{fmt.Sprintf("TIME(%d)", scale), "0|'838:59:59'|'-838:59:59'|'-00:00:00.11'|'-01:02:03.000456'|'12:34:56.123432'"},
			sample{fmt.Sprintf("DATETIME(%d)", scale), "0|'2024-00-00 01:02:03'|'9999-12-31 23:59:59.012341'|'0001-01-01'"},
			sample{fmt.Sprintf("TIMESTAMP(%d) NULL", scale), "0|'1970-01-01 00:00:01'|'2038-01-19 03:14:07.012341'|'2024-02-29 23:00:00'"})
	}
	return samples
}

var mariaDBSamples = []sample{
	{"TEXT COMPRESSED CHARSET latin1", "''|'é'|REPEAT('é',5000)"},
	{"VARCHAR(255) COMPRESSED CHARSET latin1", "''|'a '|REPEAT('a',255)"}, {"VARBINARY(200) COMPRESSED", "REPEAT(0xFF,200)"},
}

var addressSamples = []sample{
	{"UUID", "'00000000-0000-0000-0000-000000000000'|'6ccd780c-baba-1026-9564-5b8c65602400'|'123e4567-e89b-42d3-a456-426614170000'"},
	{"INET4", "'0.0.0.0'|'10.0.0.0'|'255.1.2.3'"}, {"BINARY(16)", "0x01"},
	{"INET6", "'::'|'::1'|'1::'|'::1.2.3.4'|'::ffff:1.2.3.0'|'1:2:3:4:5:6:0:8'|'1:0:0:4:5:0:0:8'|'1:0:3:0:0:0:7:0'|'0:2:3:4:5:6:7:8'|'abcd:2:3:4:5:6:7:8'"},
}

// testValues compares what is read from the binlog with what SELECT returns.
func testValues(s server) {
	samples := commonSamples()
	switch s.Flavor {
	case servers.MariaDB:
		samples = slices.Concat(mariaDBSamples, samples)
		s.exec("SET GLOBAL mysql56_temporal_format=OFF")
		checkSamples(s, temporalSamples(), false)
		s.exec("SET GLOBAL mysql56_temporal_format=ON")
		checkSamples(s, addressSamples, false)
		s.exec("SET GLOBAL binlog_row_metadata=MINIMAL, GLOBAL log_bin_compress=ON, SESSION column_compression_zlib_wrap=ON")
		checkSamples(s, slices.Concat(addressSamples, samples), false)
		s.exec("SET GLOBAL binlog_row_metadata=DEFAULT, GLOBAL log_bin_compress=OFF, SESSION column_compression_zlib_wrap=OFF")
	case servers.MySQL96:
		samples = slices.Insert(samples, 0, sample{"VECTOR(2)", "TO_VECTOR('[1,2]')"})
		fallthrough
	default:
		samples = append(samples, sample{"JSON", "JSON_ARRAY(0xCAFE,b'101',CAST(REPEAT('x',200) AS BINARY))"})
	}
	checkSamples(s, samples, false)
	s.exec("SET GLOBAL binlog_row_metadata=FULL")
	defer s.exec("SET GLOBAL binlog_row_metadata=DEFAULT")
	checkSamples(s, samples, true)
}

// checkSamples makes a table with a column for each sample. Its last row is all NULL.
func checkSamples(s server, samples []sample, alsoFromEvent bool) {
	s.t.Helper()
	columns, rows := "id INT PRIMARY KEY", make([]string, 20)
	for i, sample := range samples {
		columns += fmt.Sprintf(", c%d %s", i, sample.sqlType)
		values := append(strings.Split(sample.values, "|"), slices.Repeat([]string{"NULL"}, len(rows))...)
		for n := range rows {
			rows[n] += "," + values[n]
		}
	}
	for n := range rows {
		rows[n] = fmt.Sprintf("(%d%s)", n, rows[n])
	}
	s.exec("DROP TABLE IF EXISTS t; CREATE TABLE t(" + columns + ") ENGINE=MyISAM")
	m, events := s.log("INSERT IGNORE INTO t VALUES " + strings.Join(rows, ","))
	table := s.table()
	want := s.selected(table)
	layouts := []*schema.Table{table}
	if alsoFromEvent {
		layouts = append(layouts, nil)
	}
	for _, known := range layouts {
		changes := s.decode(known, m, events)
		if len(changes) != len(rows) {
			s.t.Fatalf("%d changes, want %d", len(changes), len(rows))
		}
		for n, change := range changes {
			for i, got := range change.After[1:] {
				decimalsUntold := known == nil && table.Columns[i+1].Kind == schema.Float && table.Columns[i+1].Length > 0
				if want := want[n][i+1]; (got.State == Unknown || got.String() != want.String()) && !decimalsUntold {
					s.t.Errorf("%.40s, value %d: got %.300v, want %.300v", samples[i].sqlType, n, got, want)
				}
			}
		}
	}
	checkFloats(s, table, want)
}

// checkFloats reads the server's own text from the wire, since drivers parse it.
func checkFloats(s server, table *schema.Table, rows [][]Value) {
	conn := must(client.Connect(s.Addr, "root", "", "shop"))
	defer conn.Close()
	for i, column := range table.Columns {
		if column.Kind != schema.Float || column.Unsigned {
			continue
		}
		for n, sent := range must(conn.Execute("SELECT " + column.Name + " FROM t ORDER BY id")).RowDatas {
			if got, want := string(rows[n][i].Text), string(sent[1:]); got != want {
				s.t.Errorf("%s: got %s, want %s", column.Type, got, want)
			}
		}
	}
}

func TestSpell(t *testing.T) {
	for _, c := range []struct {
		kind           schema.Kind
		selected, want string
	}{
		{schema.Integer, "00042", `"42"`}, {schema.Integer, "0000", `"0"`}, {schema.Decimal, "000.50", `"0.50"`},
		{schema.Bit, "\x01\x00", `"256"`}, {schema.Float, "1e+21", `"1e21"`}, {schema.Float, "x", "?"},
		{schema.Timestamp, "2024-12-31 23:00:00.50", `"2025-01-01 04:30:00.50"`}, {schema.Timestamp, "2024", "?"},
		{schema.Text, "007 ", `"007 "`},
	} {
		if got := Spell(schema.Column{Kind: c.kind}, []byte(c.selected), testZone).String(); got != c.want {
			t.Errorf("%s %q = %s, want %s", c.kind, c.selected, got, c.want)
		}
	}
}
