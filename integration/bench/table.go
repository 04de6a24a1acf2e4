package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// Both tables have the same columns. Ids start at 1.
const (
	watched   = "shop.items"
	unwatched = "shop.history"
	// bystander is an id that is cached and has no row, so a sweep cannot pass for catching up.
	bystander = 0
)

const (
	keyPrefix   = "item:"
	skuPrefix   = keyPrefix + "sku:"
	tagPrefix   = keyPrefix + "tag:"
	idTemplate  = keyPrefix + "{id}"
	skuTemplate = skuPrefix + "{sku}"
	skuFactor   = 2654435761
)

// rule returns an entry of the rules file, to which more fields can be appended.
func rule(table string, keys ...string) string {
	return fmt.Sprintf("  - table: %q\n    keys: [\"%s\"]\n    sweep: false\n", table, strings.Join(keys, `", "`))
}

func idKey(id int) string  { return keyPrefix + strconv.Itoa(id) }
func tagKey(id int) string { return tagPrefix + strconv.Itoa(id) }
func skuKey(id int) string { return fmt.Sprintf("%sSKU-%X", skuPrefix, uint64(id)*skuFactor) }

// column is a definition and the SQL for its values, in which ? is a random number below 1.
type column struct{ name, sqlType, value string }

var fixedColumns = []column{
	{"id", "BIGINT UNSIGNED PRIMARY KEY", "id"},
	{"sku", "VARCHAR(32) NOT NULL", fmt.Sprintf("CONCAT('SKU-', HEX(id * %d))", skuFactor)},
	{"stock", "INT NOT NULL", "? * 1000"},
	{"description", "TEXT", "REPEAT(CONCAT(HEX(? * 1e9), ' café '), 2 + ? * 16)"},
	{"attributes", "JSON", "JSON_OBJECT('color', HEX(? * 1e7), 'weight', ROUND(? * 90, 2), 'tags', JSON_ARRAY('new', FLOOR(? * 99)), 'box', JSON_OBJECT('open', ? < 0.5))"},
}

var drawnColumns = []column{
	{"flag", "TINYINT", "? < 0.5"},
	{"ref", "INT UNSIGNED", "? * 1e6"},
	{"total", "BIGINT", "IF(? < 0.2, NULL, ? * 1e12)"},
	{"price", "DECIMAL(10,2)", "ROUND(? * 1e4, 2)"},
	{"score", "DOUBLE", "?"},
	{"state", "ENUM('draft','live','sold')", "1 + FLOOR(? * 3)"},
	{"title", "VARCHAR(200)", "REPEAT(CONCAT(HEX(? * 1e6), ' '), 1 + ? * 6)"},
	{"code", "CHAR(8)", "HEX(? * 1e9)"},
	{"day", "DATE", "DATE(FROM_UNIXTIME(1e9 + ? * 1e9))"},
	{"made", "DATETIME", "FROM_UNIXTIME(1e9 + ? * 1e9)"},
	{"seen", "TIMESTAMP(3) NULL", "FROM_UNIXTIME(1e9 + ? * 1e9)"},
}

type table []column

// drawTable returns 15 columns in a random order. The seed fixes their values too.
func drawTable(seed uint64) table {
	random := rand.New(rand.NewPCG(seed, 0))
	t := append(table{}, fixedColumns...)
	for len(t) < 15 {
		c := drawnColumns[random.IntN(len(drawnColumns))]
		c.name += strconv.Itoa(len(t))
		t = append(t, c)
	}
	random.Shuffle(len(t), func(i, j int) { t[i], t[j] = t[j], t[i] })
	for i := range t {
		for strings.Contains(t[i].value, "?") {
			t[i].value = strings.Replace(t[i].value, "?", fmt.Sprintf("RAND(%d)", random.Int32()), 1)
		}
	}
	return t
}

func (t table) create() string {
	var definitions []string
	for _, c := range t {
		definitions = append(definitions, c.name+" "+c.sqlType)
	}
	return `CREATE DATABASE shop CHARSET utf8mb4;
		CREATE TABLE ` + watched + `(` + strings.Join(definitions, ", ") + `);
		CREATE TABLE ` + unwatched + ` LIKE ` + watched + `;
		CREATE TABLE shop.numbers(n INT PRIMARY KEY);
		INSERT INTO shop.numbers WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 99)
			SELECT a.n * 100 + b.n FROM s a, s b`
}

// insert returns one statement that adds that many rows.
func (t table) insert(name string, rows int) string {
	var values []string
	for _, c := range t {
		values = append(values, c.value)
	}
	return fmt.Sprintf(`INSERT INTO %s SELECT %s FROM (SELECT a.n * 10000 + b.n + 1 AS id FROM shop.numbers a, shop.numbers b
		WHERE a.n * 10000 < %d ORDER BY id LIMIT %[3]d) ids`, name, strings.Join(values, ", "), rows)
}

// update returns a statement that changes count rows from an id on, which may be an expression.
func update(name, first string, count int) string {
	return fmt.Sprintf("UPDATE %s SET stock = stock + 1 WHERE id BETWEEN %s AND %[2]s + %d", name, first, count-1)
}

func updateOne(id string) string {
	return "UPDATE " + watched + " SET stock = stock + 1 WHERE id = " + id
}
