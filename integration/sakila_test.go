package integration

import (
	"fmt"
	"strings"
	"testing"

	"invalidator/integration/rig"
)

// testSakila has the server spell a key for each value of a real database, and then deletes every row.
func testSakila(t *testing.T, r *rig.Rig) {
	r.LoadSakila()
	rules, deletes := "rules:\n", "SET foreign_key_checks = 0"
	var keys, strangers []string
	for _, table := range column(t, r, "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = 'sakila' AND TABLE_TYPE = 'BASE TABLE'") {
		var templates []string
		for _, name := range column(t, r, "SELECT COLUMN_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = 'sakila' "+
			"AND TABLE_NAME = '"+table+"' AND DATA_TYPE NOT IN ('geometry', 'blob', 'mediumblob')") {
			prefix := table + "." + name + ":"
			templates = append(templates, fmt.Sprintf(`"%s{%s}"`, prefix, name))
			strangers = append(strangers, prefix+"-1")
			for _, value := range column(t, r, fmt.Sprintf("SET time_zone = '+05:30'; "+
				"SELECT DISTINCT CAST(CONVERT(`%s` USING utf8mb4) AS BINARY) FROM sakila.%s WHERE `%[1]s` IS NOT NULL", name, table)) {
				keys = append(keys, prefix+value)
			}
		}
		rules += fmt.Sprintf("  - {table: sakila.%s, sweep: false, keys: [%s]}\n", table, strings.Join(templates, ", "))
		deletes += "; DELETE FROM sakila." + table
	}
	if len(keys) < 100_000 {
		t.Fatalf("Sakila gave only %d keys", len(keys))
	}
	r.Rules("timezone: Asia/Kolkata\n" + rules)
	r.Cache(append(keys, strangers...)...)
	d := r.Start()
	r.SQL(deletes)
	d.Settle()
	r.Kept(strangers...)
	r.Gone(keys...)
}
