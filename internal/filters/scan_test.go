package filters

import (
	"slices"
	"testing"

	"invalidator/internal/servers/serverstest"
)

func TestScanSpellsEveryRowOnce(t *testing.T) {
	const n = 2*pageRows + 1
	cases := []struct {
		name, columns, fill, value string
		want                       []string
		paged                      bool
	}{
		{"integer", "v INT(8) ZEROFILL PRIMARY KEY", "i", "{v}", numbers("", n), true},
		{"unsigned", "v BIGINT UNSIGNED PRIMARY KEY", "18446744073709500000 + i", "{v|mod(100000)}", numbers("", n), true},
		{"text", "v VARCHAR(20) CHARSET utf8mb4 COLLATE utf8mb4_unicode_ci NOT NULL UNIQUE",
			"CONCAT(IF(i % 2, 'É', 'é'), '''\\\\', i)", "{v|lower}", numbers(`é'\`, n), true},
		{"binary", "v VARBINARY(20) PRIMARY KEY", "CONCAT(x'ff00', i)", "{v}", numbers("\xff\x00", n), true},
		{"latin1", "v VARCHAR(20) CHARSET latin1 PRIMARY KEY", "CONCAT('€', i)", "{v}", numbers("€", n), false},
		{"prefix key", "v VARCHAR(20) CHARSET utf8mb4 NOT NULL, UNIQUE (v(10))", "i", "{v}", numbers("", n), false},
		{"repeats", "v INT NOT NULL, KEY (v)", "1", "{v}", slices.Repeat([]string{"1"}, n), false},
		{"null", "v INT UNIQUE", "IF(i < 3, i, NULL)", "{v}", numbers("", 2), false},
		{"timestamp", "v TIMESTAMP NULL", "IF(i = 1, FROM_UNIXTIME(86400), NULL)", "{v}", []string{"1970-01-02 09:00:00"}, false},
	}
	for _, flavor := range serverstest.Flavors(t) {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			mysql := serverstest.MySQL(t, flavor, "--default-time-zone=-05:00")
			mysql.DB.SetMaxIdleConns(0)
			for _, c := range cases {
				t.Run(c.name, func(t *testing.T) {
					l := &leader{T: t, Config: Config{Source: mysql.DB}}
					l.exec("DROP DATABASE IF EXISTS shop; CREATE DATABASE shop; CREATE TABLE shop.`t``` (%s)", c.columns)
					l.exec("INSERT INTO shop.`t``` SELECT %s FROM %s", c.fill, counting(n))
					l.load("timezone: Asia/Tokyo\n" + ruleFor("shop.t*", c.value, n))
					l.exec("SET GLOBAL sql_select_limit = 10")
					defer l.exec("SET GLOBAL sql_select_limit = DEFAULT")

					var got []string
					rule := l.rules.All()[0]
					l.must(scanTable(t.Context(), l.Source, rule, rule.Tables(l.catalog)[0], l.rules.Location(), func(values []string) error {
						if got == nil && c.paged {
							// An open statement would hold the table.
							l.exec("SET lock_wait_timeout = 5; ALTER TABLE shop.`t``` ADD extra INT")
						}
						got = append(got, values...)
						return nil
					}))
					slices.Sort(got)
					if !slices.Equal(got, slices.Sorted(slices.Values(c.want))) {
						t.Errorf("got %d values, want %d; the first are %q", len(got), len(c.want), got[:min(3, len(got))])
					}
				})
			}
		})
	}
}
