package charset

import (
	"bytes"
	"database/sql"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"unicode/utf8"

	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

var update = flag.Bool("update", false, "rewrite corrections.txt from the servers")

// reading is a character and what a server makes of it.
type reading struct{ char, sent []byte }

// unassigned reports whether the server sent nothing, or its stand-in for a code without a character.
func (r reading) unassigned() bool {
	return len(r.sent) == 0 || string(r.sent) == "?" && string(bytes.Trim(r.char, "\x00")) != "?" || !utf8.Valid(r.sent)
}

func TestAgainstServers(t *testing.T) {
	if *update {
		t.Skip("corrections.txt is being rewritten")
	}
	for _, flavor := range serverstest.Flavors(t) {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			db := startServer(t, flavor)
			checkCollations(t, db, flavor)
			for name, maxBytes := range serverCharsets(t, db) {
				c := ByName(name)
				if c == nil || c.MaxBytes() != maxBytes {
					t.Fatalf("%s, of up to %d bytes a character, is missing or differs", name, maxBytes)
				}
				checkCharacters(t, name, readings(t, db, name))
			}
		})
	}
}

func checkCharacters(t *testing.T, name string, all []reading) {
	t.Helper()
	if len(all) < 128 {
		t.Fatalf("%s: the server listed only %d characters", name, len(all))
	}
	var text, want, got []byte
	c := ByName(name)
	for _, r := range all {
		var ok bool
		got, ok = c.AppendUTF8(got[:0], r.char)
		switch {
		case ok && bytes.Equal(got, r.sent):
			text, want = append(text, r.char...), append(want, r.sent...)
		case ok || !r.unassigned():
			t.Fatalf("%s %X = %q, %v; the server sends %q", name, r.char, got, ok, r.sent)
		}
	}
	if got, ok := ByName(name).AppendUTF8(nil, text); !ok || !bytes.Equal(got, want) {
		t.Errorf("%s: characters read differently when joined", name)
	}
}

func checkCollations(t *testing.T, db *sql.DB, flavor servers.Flavor) {
	t.Helper()
	table := "COLLATIONS"
	if flavor == servers.MariaDB {
		table = "COLLATION_CHARACTER_SET_APPLICABILITY"
	}
	each(t, db, "SELECT ID, CHARACTER_SET_NAME FROM information_schema."+table, func(rows *sql.Rows) error {
		var id uint64
		var want string
		err := rows.Scan(&id, &want)
		if got := ByCollationID(id); got != want {
			t.Errorf("collation %d is in %q, want %q", id, got, want)
		}
		return err
	})
}

// TestUpdateCorrections records where the servers depart from the base encodings.
func TestUpdateCorrections(t *testing.T) {
	if !*update {
		t.Skip("runs with -update")
	}
	agreed := map[string]map[string]rune{}
	for _, flavor := range servers.Flavors {
		db := startServer(t, flavor)
		for name := range serverCharsets(t, db) {
			if charsets[name].base == nil {
				continue
			}
			if agreed[name] == nil {
				agreed[name] = map[string]rune{}
			}
			for _, r := range readings(t, db, name) {
				to, _ := utf8.DecodeRune(r.sent)
				if earlier, seen := agreed[name][string(r.char)]; r.unassigned() || seen && earlier != to {
					to = unsure
				}
				agreed[name][string(r.char)] = to
			}
		}
	}
	out := []byte("# Where the servers depart from each base encoding: charset, first code, last code,\n" +
		"# and the first code's character, or -1 for none. In hexadecimal.\n" +
		"# Written by: go test ./canal/charset -update\n")
	for _, name := range slices.Sorted(maps.Keys(agreed)) {
		for _, c := range differences(charsets[name], agreed[name]) {
			out = fmt.Appendf(out, "%s %X %X %X\n", name, c.first, c.last, c.to)
		}
	}
	if err := os.WriteFile("corrections.txt", out, 0o600); err != nil {
		t.Fatal(err)
	}
}

func differences(c *Charset, want map[string]rune) []correction {
	chars := slices.SortedFunc(maps.Keys(want), func(a, b string) int {
		return int(codeOf([]byte(a))) - int(codeOf([]byte(b)))
	})
	var list []correction
	inRun := false
	for _, char := range chars {
		code, to := codeOf([]byte(char)), want[char]
		inRun = inRun && list[len(list)-1].at(code) == to
		switch {
		case c.standard(make([]byte, utf8.UTFMax), []byte(char)) == to:
		case inRun:
			list[len(list)-1].last = code
		default:
			list, inRun = append(list, correction{code, code, to}), true
		}
	}
	return list
}

func startServer(t *testing.T, flavor servers.Flavor) *sql.DB {
	t.Helper()
	db := serverstest.MySQL(t, flavor).DB
	values := []byte("(0,0x00)")
	for b := 1; b < 256; b++ {
		values = fmt.Appendf(values, ",(%d,0x%02X)", b, b)
	}
	_, err := db.ExecContext(t.Context(), "CREATE DATABASE c; CREATE TABLE c.bytes(n INT, b BINARY(1)); INSERT INTO c.bytes VALUES "+string(values))
	if err != nil {
		t.Fatal(err)
	}
	return db
}

func serverCharsets(t *testing.T, db *sql.DB) map[string]int {
	t.Helper()
	found := map[string]int{}
	each(t, db, "SELECT CHARACTER_SET_NAME, MAXLEN FROM information_schema.CHARACTER_SETS", func(rows *sql.Rows) error {
		var name string
		var maxBytes int
		err := rows.Scan(&name, &maxBytes)
		found[name] = maxBytes
		return err
	})
	return found
}

// readings lists every character of one or two bytes, and the longer ones of
// the Basic Multilingual Plane with a sample of the other planes.
func readings(t *testing.T, db *sql.DB, name string) []reading {
	t.Helper()
	const pairs = " FROM c.bytes x, c.bytes y"
	codes := "SELECT b FROM c.bytes"
	switch name {
	case "binary":
		codes += " WHERE n < 128"
	case "ucs2":
		codes = "SELECT CONCAT(x.b, y.b) b" + pairs
	case "utf16":
		codes = "SELECT CONCAT(x.b, y.b) b" + pairs + " UNION ALL SELECT CONCAT(0xD83D, 0xDE, b) FROM c.bytes"
	case "utf16le":
		codes = "SELECT CONCAT(x.b, y.b) b" + pairs + " UNION ALL SELECT CONCAT(0x3DD8, b, 0xDE) FROM c.bytes"
	case "utf32":
		codes = "SELECT CONCAT(0x00, x.b, y.b, y.b) b" + pairs + " WHERE x.n < 18"
	case "ujis", "eucjpms":
		codes += " UNION ALL SELECT CONCAT(0x8F, x.b, y.b)" + pairs + " WHERE x.n > 127 AND y.n > 127"
	case "gb18030":
		codes += " UNION ALL SELECT CONCAT(w.b, x.b, y.b, z.b)" + pairs + ", c.bytes w, c.bytes z" +
			" WHERE w.n IN (0x81, 0x82, 0x83, 0x84, 0x90) AND x.n BETWEEN 48 AND 57 AND y.n > 128 AND z.n BETWEEN 48 AND 57"
	}
	if c := charsets[name]; c.read == nil && c.maxBytes > 1 {
		codes += " UNION ALL SELECT CONCAT(x.b, y.b)" + pairs + " WHERE x.n > 127"
	}
	text := "CONVERT(b USING " + name + ")"
	var all []reading
	each(t, db, fmt.Sprintf("SELECT b, %s FROM (%s) codes WHERE CHAR_LENGTH(%[1]s) = 1 AND CAST(%[1]s AS BINARY) = b", text, codes),
		func(rows *sql.Rows) error {
			all = append(all, reading{})
			return rows.Scan(&all[len(all)-1].char, &all[len(all)-1].sent)
		})
	return all
}

func each(t *testing.T, db *sql.DB, query string, scan func(*sql.Rows) error) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), query)
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			t.Fatal(err)
		}
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
}
