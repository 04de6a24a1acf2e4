package rig

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var delimited = regexp.MustCompile(`(?s)DELIMITER (\S+)\r?\n(.*?)DELIMITER ;`)

// LoadSakila makes MySQL's sample database sakila and lets the daemon watch it.
// It skips the test if the files are absent.
func (r *Rig) LoadSakila() {
	r.t.Helper()
	folder := cmp.Or(os.Getenv("INVALIDATOR_TEST_SAKILA"), filepath.Join(Root(r.t), "..", "shared", "data"))
	if _, err := os.Stat(folder); err != nil {
		r.t.Skip("set INVALIDATOR_TEST_SAKILA to a folder with sakila-mv-schema.sql and sakila-mv-data.sql")
	}
	for _, file := range []string{"sakila-mv-schema.sql", "sakila-mv-data.sql"} {
		script, err := os.ReadFile(filepath.Join(folder, file))
		check(r.t, "read Sakila", err)
		// DELIMITER is a command of the mysql client, and the server needs none.
		r.SQL(strings.TrimSpace(delimited.ReplaceAllStringFunc(string(script), func(block string) string {
			match := delimited.FindStringSubmatch(block)
			return strings.ReplaceAll(match[2], match[1], ";")
		})))
	}
	r.SQL("GRANT SELECT, TRIGGER, SHOW VIEW ON sakila.* TO " + User)
}
