package draft

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"invalidator/canal/schema"
)

// coreTable is one of WordPress's own tables, with its keys as group:name.
type coreTable struct {
	name string
	// global says that a multisite's blogs share the table.
	global bool
	keys   []string
}

// A last_changed key holds a time, which WordPress sets anew when it is missing.
var coreTables = []coreTable{
	{"posts", false, []string{"posts:{ID}", "posts:post_parent-{ID}", "posts:last_changed"}},
	{"postmeta", false, []string{"post_meta:{post_id}", "posts:last_changed"}},
	{"options", false, []string{"options:{option_name|replace(':','-')}", "options:alloptions", "options:notoptions"}},
	{"comments", false, []string{"comment:{comment_ID}", "comment:last_changed"}},
	{"commentmeta", false, []string{"comment_meta:{comment_id}", "comment:last_changed"}},
	{"terms", false, []string{"terms:{term_id}", "terms:last_changed"}},
	{"term_taxonomy", false, []string{"terms:{term_id}", "terms:last_changed"}},
	{"termmeta", false, []string{"term_meta:{term_id}", "terms:last_changed"}},
	{"term_relationships", false, []string{
		"category_relationships:{object_id}", "post_tag_relationships:{object_id}", "terms:last_changed", "posts:last_changed",
	}},
	{"users", true, []string{
		"users:{ID}", "userlogins:{user_login|replace(':','-')}", "useremail:{user_email|replace(':','-')}",
		"userslugs:{user_nicename|replace(':','-')}", "users:last_changed",
	}},
	{"usermeta", true, []string{"user_meta:{user_id}", "users:last_changed"}},
}

var (
	placeholderColumn = regexp.MustCompile(`\{(\w+)`)
	tablePrefix       = regexp.MustCompile(`^\w*$`)
	blogNumber        = regexp.MustCompile(`^\d+$`)
)

// draftWordPress gives the keys of the Redis Object Cache plugin.
func draftWordPress(_ context.Context, d *database) error {
	byName := map[string]*schema.Table{}
	for _, table := range d.tables {
		byName[table.Name.Table] = table
	}
	for _, prefix := range d.installations() {
		multisite := byName[prefix+"blogs"] != nil || len(d.blogTables(prefix, "posts")) > 0
		for _, core := range coreTables {
			table := byName[prefix+core.name]
			if table == nil {
				continue
			}
			switch {
			case !multisite:
				d.add(table.Name.Table, core.keysFor(table, strings.Trim(prefix, "_")))
			case core.global:
				d.add(table.Name.Table, core.keysFor(table, ""))
			default:
				d.add(table.Name.Table, core.keysFor(table, "1"))
				d.addBlogs(prefix, core, table)
			}
		}
	}
	if d.Rules == nil {
		d.note("It has none of WordPress's tables, such as wp_posts.")
	} else {
		d.note("Put WP_REDIS_PREFIX, if it is set, before each key. Plugins' tables and custom taxonomies are not covered.")
	}
	return nil
}

// installations returns each $table_prefix in use. A longer one belongs to a blog or a plugin.
func (d *database) installations() []string {
	found := map[string]int{}
	most := 0
	for _, table := range d.tables {
		for _, name := range []string{"posts", "options"} {
			if prefix, cut := strings.CutSuffix(table.Name.Table, name); cut && tablePrefix.MatchString(prefix) {
				found[prefix]++
				most = max(most, found[prefix])
			}
		}
	}
	// Beside a prefix that has both tables, one that has just either is another application's.
	maps.DeleteFunc(found, func(_ string, tables int) bool { return tables < most })
	var shortest []string
	for _, prefix := range slices.Sorted(maps.Keys(found)) {
		if len(shortest) == 0 || !strings.HasPrefix(prefix, shortest[len(shortest)-1]) {
			shortest = append(shortest, prefix)
		}
	}
	return shortest
}

// between returns what a table's name has between a prefix and _name.
func between(table *schema.Table, prefix, name string) (string, bool) {
	rest, prefixed := strings.CutPrefix(table.Name.Table, prefix)
	rest, suffixed := strings.CutSuffix(rest, "_"+name)
	return rest, prefixed && suffixed
}

func (d *database) blogTables(prefix, name string) []*schema.Table {
	return slices.DeleteFunc(slices.Clone(d.tables), func(table *schema.Table) bool {
		blog, found := between(table, prefix, name)
		return !found || !blogNumber.MatchString(blog)
	})
}

// addBlogs uses a wildcard, which covers later blogs too, unless it would also match a plugin's table.
func (d *database) addBlogs(prefix string, core coreTable, model *schema.Table) {
	stray := slices.IndexFunc(d.tables, func(table *schema.Table) bool {
		blog, found := between(table, prefix, core.name)
		return found && !blogNumber.MatchString(blog)
	})
	if stray < 0 {
		d.add(prefix+"{blog}_"+core.name, core.keysFor(model, "{blog}"))
		return
	}
	d.note("Each new blog needs a rule for its %s table, since a wildcard would also match %q.", core.name, d.tables[stray].Name.Table)
	for _, table := range d.blogTables(prefix, core.name) {
		blog, _ := between(table, prefix, core.name)
		d.add(table.Name.Table, core.keysFor(table, blog))
	}
}

func (c coreTable) keysFor(table *schema.Table, blog string) []string {
	var keys []string
	for _, key := range c.keys {
		if column := placeholderColumn.FindStringSubmatch(key); column == nil || table.ColumnIndex(column[1]) >= 0 {
			keys = append(keys, blog+":"+key)
		}
	}
	return keys
}
