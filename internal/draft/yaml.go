package draft

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"invalidator/internal/mysqlconn"
)

var withoutBraces = strings.NewReplacer("{", "", "}", "").Replace

// quoted writes a name for a rule's table or for a placeholder.
func quoted(name string) string {
	if strings.ContainsAny(name, ".`{|}") || strings.TrimSpace(name) != name {
		return mysqlconn.Quote(name)
	}
	return name
}

// YAML returns the rules file.
func (d Draft) YAML() string {
	var out strings.Builder
	out.WriteString("# Drafted by `invalidator init`. Make the keys match those of your application, and remove\n" +
		"# the tables that it does not cache. `invalidator check --redis URL` tells which keys exist.\n")
	if slices.ContainsFunc(d.Rules, func(r Rule) bool { return r.Sweep != nil }) {
		out.WriteString("#\n# With `sweep: false`, a change whose rows are not in the binlog (TRUNCATE, a cascade) raises an\n" +
			"# alert and leaves the keys. Make it true if all that looks like the rule's keys is cache.\n")
	}
	for i, note := range d.Notes {
		if i == 0 {
			out.WriteString("#\n")
		}
		fmt.Fprintf(&out, "# %s\n", note)
	}
	out.WriteString("rules:\n")
	for _, rule := range d.Rules {
		fmt.Fprintf(&out, "  - table: %s\n    keys:\n", scalar(rule.Table))
		for _, key := range rule.Keys {
			fmt.Fprintf(&out, "      - %s\n", strconv.Quote(key))
		}
		if rule.Sweep != nil {
			fmt.Fprintf(&out, "    sweep: %t\n", *rule.Sweep)
		}
	}
	return out.String()
}

// scalar leaves an ordinary table bare. Go's escapes are all valid in YAML's double quotes.
func scalar(table string) string {
	if plainTable.MatchString(table) {
		return table
	}
	return strconv.Quote(table)
}

var plainTable = regexp.MustCompile(`^[A-Za-z_]\w*\.\w+$`)
