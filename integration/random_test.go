package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"invalidator/integration/rig"
)

// IDs and the values of other columns share this range, so a row that is read
// with the wrong layout deletes a key that should have stayed.
const randomIDs = 40

var fillerTypes = []string{
	"TINYINT", "MEDIUMINT UNSIGNED", "INT", "BIGINT", "DECIMAL(12,3)", "DOUBLE", "BIT(11)", "CHAR(70) CHARSET utf8mb4",
	"VARCHAR(9) CHARSET latin1", "VARCHAR(300)", "BINARY(5)", "TEXT", "MEDIUMBLOB", "JSON", "TIME(3)", "YEAR",
}

// testRandomDDL mixes writes and schema changes, in rounds that the daemon
// follows live or meets as a backlog. INVALIDATOR_TEST_SEED picks another run.
func testRandomDDL(t *testing.T, r *rig.Rig) {
	seed, _ := strconv.ParseUint(os.Getenv("INVALIDATOR_TEST_SEED"), 10, 64)
	random := rand.New(rand.NewPCG(seed, uint64(len(r.MySQL.Flavor))))
	var tables []*randomTable
	for _, name := range []string{"t0", "t1", "t2"} {
		table := &randomTable{Rand: random, name: name}
		r.SQL(table.create())
		tables = append(tables, table)
	}
	r.Rules(`rules: [{table: "shop.t{n}", keys: ["t{n}:{id}"]}]`)
	d := r.Start()
	for round := range 6 {
		backlog := round%2 == 1
		if backlog {
			d.Stop()
		}
		for _, table := range tables {
			table.changed, table.widened = [randomIDs]bool{}, false
			r.Cache(append(table.keys(false), table.name+":lock")...)
		}
		for range 30 {
			statements := pick(random, tables...).step()
			t.Log(statements)
			r.SQL(statements)
		}
		if backlog {
			d = r.Start()
		}
		d.Settle()
		for _, table := range tables {
			r.Gone(table.keys(true)...)
			r.Kept(table.name + ":lock")
			if !table.widened {
				r.Kept(table.keys(false)...)
			}
		}
		t.Logf("round %d passed", round)
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomTable makes up statements, and keeps track of what they do.
type randomTable struct {
	*rand.Rand
	name            string
	idType          string
	fillers         []string
	serial          int
	exists, changed [randomIDs]bool
	widened         bool
}

func (t *randomTable) keys(changed bool) (keys []string) {
	for id := range randomIDs {
		if t.changed[id] == changed {
			keys = append(keys, fmt.Sprint(t.name, ":", id))
		}
	}
	return keys
}

func (t *randomTable) create() string {
	t.idType, t.fillers = "SMALLINT", nil
	return fmt.Sprintf("CREATE TABLE %s (%s)", t.name,
		pick(t.Rand, "id SMALLINT PRIMARY KEY, version INT DEFAULT 0", "version INT DEFAULT 0, id SMALLINT PRIMARY KEY"))
}

func (t *randomTable) step() string {
	switch n := t.IntN(100); {
	case n < 58:
		return pick(t.Rand, "", "", "SET binlog_row_image = MINIMAL; ", "SET binlog_row_image = NOBLOB; ") + t.write()
	case n < 90:
		return "ALTER TABLE " + t.name + " " + t.alteration()
	case n < 95:
		return t.cutOver()
	case n < 97:
		return "FLUSH BINARY LOGS"
	default:
		return t.loseRows()
	}
}

func (t *randomTable) write() string {
	id := t.IntN(randomIDs)
	t.changed[id] = true
	switch {
	case !t.exists[id]:
		t.exists[id] = true
		statement := fmt.Sprintf("INSERT INTO %s SET id = %d", t.name, id)
		for _, filler := range t.fillers {
			statement += fmt.Sprintf(", %s = %s", filler, pick(t.Rand, "NULL", "'1'", "'7'"))
		}
		return statement
	case t.IntN(2) == 0:
		return fmt.Sprintf("UPDATE %s SET version = version + 1 WHERE id = %d", t.name, id)
	default:
		t.exists[id] = false
		return fmt.Sprintf("DELETE FROM %s WHERE id = %d", t.name, id)
	}
}

// alteration changes the layout and no value.
func (t *randomTable) alteration() string {
	place := pick(t.Rand, "", " FIRST", " AFTER version")
	t.serial++
	fresh := fmt.Sprint("c", t.serial)
	switch n := t.IntN(8); {
	case n == 0:
		wider := []string{"SMALLINT", "MEDIUMINT", "INT", "BIGINT"}
		t.idType = pick(t.Rand, wider[slices.Index(wider, t.idType):]...)
		return "MODIFY id " + t.idType + " NOT NULL" + place
	case n == 1:
		return "ADD INDEX " + fresh + " (version), COMMENT 'TRUNCATE " + t.name + "'"
	case n < 5 || len(t.fillers) == 0:
		t.fillers = append(t.fillers, fresh)
		return "ADD " + fresh + " " + pick(t.Rand, fillerTypes...) + place
	}
	i := t.IntN(len(t.fillers))
	old := t.fillers[i]
	if t.IntN(2) == 0 {
		t.fillers[i] = fresh
		return "RENAME COLUMN " + old + " TO " + fresh
	}
	t.fillers = slices.Delete(t.fillers, i, i+1)
	return "DROP " + old
}

func (t *randomTable) cutOver() string {
	return strings.ReplaceAll("CREATE TABLE _@_gho LIKE @; INSERT INTO _@_gho SELECT * FROM @; ALTER TABLE _@_gho "+t.alteration()+
		"; RENAME TABLE @ TO _@_del, _@_gho TO @; DROP TABLE _@_del", "@", t.name)
}

func (t *randomTable) loseRows() string {
	for id, exists := range t.exists {
		t.changed[id] = t.changed[id] || exists
	}
	t.exists, t.widened = [randomIDs]bool{}, true
	if t.IntN(3) == 0 {
		return "DROP TABLE " + t.name + "; " + t.create()
	}
	return pick(t.Rand, "TRUNCATE ", "SET binlog_format = STATEMENT; DELETE FROM ") + t.name
}
