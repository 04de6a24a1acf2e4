// Package explain shows what the rules make of one row.
package explain

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
	"invalidator/internal/lookup"
	"invalidator/internal/mysqlconn"
	"invalidator/internal/sample"
	"invalidator/mapping"
)

// Report holds no key of a secret rule.
type Report struct {
	Table string `json:"table"`
	// Stored says that the columns that were not given were read from the table.
	Stored bool `json:"stored"`
	// Unknown lists the columns that the rules need, and have no value for.
	Unknown []string `json:"unknown"`
	Matched []Match  `json:"matched"`
	Skipped []Skip   `json:"skipped"`
}

// Match is what one rule asks for. Withheld holds the sweeps that it does not allow.
type Match struct {
	Rule     string   `json:"rule"`
	Commands []string `json:"commands"`
	Withheld []string `json:"withheld,omitempty"`
}

// Skip says why a rule asks for nothing.
type Skip struct {
	Rule       string `json:"rule"`
	Reason     string `json:"reason"`
	OtherTable bool   `json:"other_table"`
}

// Row explains the row that the COLUMN=VALUE assignments describe. If they
// name a stored row by a unique key, that row supplies the other columns.
func Row(ctx context.Context, source *mysqlconn.Server, rules *mapping.Rules, catalog *schema.Catalog, name string, assignments []string) (Report, error) {
	table, err := findTable(catalog, rules, name)
	if err != nil {
		return Report{}, err
	}
	row, err := parseRow(table, assignments)
	if err != nil {
		return Report{}, err
	}
	r := Report{Table: table.Name.String(), Unknown: []string{}, Matched: []Match{}, Skipped: []Skip{}}
	if err := r.fill(ctx, source, rules, table, row); err != nil {
		return r, err
	}
	output, silent := rules.Explain(table, row)
	if output, err = lookup.Complete(ctx, source.DB, output); err != nil {
		return r, err
	}
	reasons := map[string]string{}
	for _, problem := range silent {
		reasons[problem.Rule] = problem.Reason
	}
	for _, rule := range rules.All() {
		if match := matchOf(rule, output); len(match.Commands)+len(match.Withheld) > 0 {
			r.Matched = append(r.Matched, match)
		} else {
			r.Skipped = append(r.Skipped, Skip{rule.Name, cmp.Or(reasons[rule.Name], "its lookup gives no key"), !rule.Matches(table.Name)})
		}
	}
	return r, nil
}

func matchOf(rule *mapping.Rule, output mapping.Output) Match {
	match, withheld := Match{Rule: rule.Name, Commands: []string{}}, mapping.Invalidation{Secret: rule.Secret}
	for _, inv := range output.Invalidations {
		if inv.Rule == rule.Name {
			match.Commands = slices.AppendSeq(match.Commands, inv.Commands())
		}
	}
	for _, owed := range output.Owed {
		if owed.Rule == rule.Name {
			withheld.Sweeps = append(withheld.Sweeps, owed.Sweep)
		}
	}
	match.Withheld = slices.Collect(withheld.Commands())
	return match
}

// fill adds to row what the rules need of the stored row.
func (r *Report) fill(ctx context.Context, source *mysqlconn.Server, rules *mapping.Rules, table *schema.Table, row []rows.Value) error {
	for _, i := range rules.Select(table).Columns {
		if row[i].State == rows.Unknown {
			r.Unknown = append(r.Unknown, table.Columns[i].Name)
		}
	}
	if len(r.Unknown) == 0 {
		return nil
	}
	reader, err := sample.NewReader(source, rules.Location())
	if err != nil {
		return err
	}
	defer reader.Close()
	stored, err := reader.Open(ctx, table, r.Unknown, nil)
	if err != nil {
		return err
	}
	found, err := stored.Find(ctx, row)
	if found == nil {
		return err
	}
	for slot, i := range stored.Selection.Columns {
		row[i] = found.Values[slot]
	}
	r.Stored, r.Unknown = true, []string{}
	return nil
}

// parseRow reads NULL as NULL, and 0x… in a binary column as bytes.
func parseRow(table *schema.Table, assignments []string) ([]rows.Value, error) {
	values := map[string]rows.Value{}
	for _, assignment := range assignments {
		name, text, found := strings.Cut(assignment, "=")
		if !found {
			return nil, fmt.Errorf("write %q as COLUMN=VALUE", assignment)
		}
		value := rows.Value{State: rows.Known, Text: []byte(text)}
		if text == "NULL" {
			value = rows.Value{State: rows.Null}
		}
		if i := table.ColumnIndex(name); i >= 0 {
			digits, prefixed := strings.CutPrefix(text, "0x")
			if raw, err := hex.DecodeString(digits); prefixed && err == nil && table.Columns[i].Kind == schema.Binary {
				value.Text = raw
			}
			name = table.Columns[i].Name
		}
		if _, repeated := values[name]; repeated {
			return nil, fmt.Errorf("the column %q is given twice", name)
		}
		values[name] = value
	}
	return mapping.TypedRow(table, values)
}

// findTable takes database.table, or a table's name alone where that is clear.
func findTable(catalog *schema.Catalog, rules *mapping.Rules, name string) (*schema.Table, error) {
	name = catalog.Server().Fold(strings.ReplaceAll(name, "`", ""))
	var names []string
	var found []*schema.Table
	for table := range catalog.Tables() {
		if names = append(names, table.Name.String()); name == table.Name.String() || name == table.Name.Table {
			found = append(found, table)
		}
	}
	if len(found) > 1 && slices.ContainsFunc(found, func(table *schema.Table) bool { return rules.Watches(table.Name) }) {
		found = slices.DeleteFunc(found, func(table *schema.Table) bool { return !rules.Watches(table.Name) })
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("the databases that the rules watch have no table %q%s", name, mapping.Suggest(name, names))
	case 1:
		return found[0], nil
	default:
		return nil, fmt.Errorf("%d databases have a table %q; name one, as in %q", len(found), name, found[0].Name)
	}
}
