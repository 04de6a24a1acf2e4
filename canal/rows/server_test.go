package rows

import (
	"database/sql"
	"fmt"
	"os"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"invalidator/canal/schema"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

// server is one session on a real server, whose binlog it reads from disk.
type server struct {
	*servers.MySQL
	t    *testing.T
	conn *sql.Conn
}

type event struct {
	replication.EventType
	body []byte
}

func TestOnServers(t *testing.T) {
	for _, flavor := range serverstest.Flavors(t) {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			mysql := serverstest.MySQL(t, flavor)
			for name, test := range map[string]func(server){"values": testValues, "images": testImages, "layouts": testLayouts} {
				t.Run(name, func(t *testing.T) {
					s := server{mysql, t, must(mysql.DB.Conn(t.Context()))}
					s.exec("DROP DATABASE IF EXISTS shop; CREATE DATABASE shop CHARSET utf8mb4; USE shop; SET sql_mode='', time_zone='+00:00'")
					test(s)
				})
			}
		})
	}
}

func (s server) mariaDB() bool { return s.Flavor == servers.MariaDB }

func (s server) exec(statements string) {
	s.t.Helper()
	if _, err := s.conn.ExecContext(s.t.Context(), statements); err != nil {
		s.t.Fatalf("%.200s: %v", statements, err)
	}
}

func (server) WatchesDatabase(name string) bool { return name == "shop" }
func (server) Watches(schema.Name) bool         { return true }

// table returns the present layout of shop.t.
func (s server) table() *schema.Table {
	return must(schema.Load(s.t.Context(), s.DB, s)).Table(schema.Name{Database: "shop", Table: "t"})
}

// log runs statements and returns their last table map and their rows events.
func (s server) log(statements string) (m *TableMap, events []event) {
	s.t.Helper()
	file, offset, err := s.BinlogPosition()
	s.exec(must(statements, err))
	var base string
	must(0, s.DB.QueryRowContext(s.t.Context(), "SELECT @@log_bin_basename").Scan(&base))
	for rest := must(os.ReadFile(fmt.Sprintf("%s.%06d", base, file)))[offset:]; len(rest) > 0; {
		size := littleEndian(rest[9:13])
		e := event{replication.EventType(rest[4]), rest[replication.EventHeaderSize : size-replication.BinlogChecksumLength]}
		if rest = rest[size:]; e.EventType == replication.TABLE_MAP_EVENT {
			m = must(ParseTableMap(e.body, s.mariaDB()))
		} else if IsRowsEvent(e.EventType) {
			events = append(events, e)
		}
	}
	return m, events
}

// decode reads all columns with the layout that the table map makes of known.
func (s server) decode(known *schema.Table, m *TableMap, events []event) []Change {
	s.t.Helper()
	table, ok := m.Layout(known)
	if !ok || known != nil && !known.Uncertain && table != known {
		s.t.Fatalf("the layout\n%+v\ndoes not fit\n%+v", known, m.fields)
	}
	var buf Buffer
	d := NewDecoder(m, selectAll(table), testZone)
	for _, e := range events {
		if err := d.Decode(&buf, e.EventType, e.body); err != nil {
			s.t.Fatal(err)
		}
	}
	return buf.Changes
}

// selected returns the rows of a SELECT of all the table's columns.
func (s server) selected(table *schema.Table) (images [][]Value) {
	result := must(s.conn.QueryContext(s.t.Context(), "SELECT * FROM t ORDER BY id"))
	defer result.Close()
	for result.Next() {
		var targets []any
		for range table.Columns {
			targets = append(targets, new([]byte))
		}
		must(0, result.Scan(targets...))
		var image []Value
		for i, column := range table.Columns {
			image = append(image, Spell(column, *targets[i].(*[]byte), testZone))
		}
		images = append(images, image)
	}
	return must(images, result.Err())
}
