package canal

import (
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"
)

// GTIDs is a set of transactions of either server family. It is never modified.
type GTIDs struct{ set gomysql.GTIDSet }

// parseGTIDs tells the families apart by the colon that only MySQL's sets have.
func parseGTIDs(text string) (GTIDs, error) {
	if text == "" {
		return GTIDs{}, nil
	}
	parse := gomysql.ParseMariadbGTIDSet
	if strings.Contains(text, ":") {
		parse = gomysql.ParseMysqlGTIDSet
	}
	set, err := parse(text)
	if err != nil {
		return GTIDs{}, err
	}
	return GTIDs{set}, nil
}

// IsZero reports whether the set is empty.
func (g GTIDs) IsZero() bool { return g.set == nil }

func (g GTIDs) String() string {
	if g.set == nil {
		return ""
	}
	return g.set.String()
}

// MarshalText writes the set as its server does.
func (g GTIDs) MarshalText() ([]byte, error) { return []byte(g.String()), nil }

// UnmarshalText reads a set of either family.
func (g *GTIDs) UnmarshalText(text []byte) (err error) {
	*g, err = parseGTIDs(string(text))
	return err
}

func (g GTIDs) contains(other GTIDs) bool {
	return other.set == nil || g.set != nil && g.set.Contain(other.set)
}

// union is for MySQL's sets.
func (g GTIDs) union(other GTIDs) (GTIDs, error) {
	if g.contains(other) {
		return g, nil
	}
	return parseGTIDs(strings.TrimPrefix(g.String()+","+other.String(), ","))
}

// gtidRun is consecutive transactions of one origin. Counting them here keeps
// the cost of a set to once a batch.
type gtidRun struct {
	origin      gtidOrigin
	first, last uint64
}

type gtidOrigin struct {
	uuid uuid.UUID
	tag  gomysql.Tag

	mariaDB        bool
	domain, server uint32
}

func (g GTIDs) with(run gtidRun) GTIDs {
	var set gomysql.GTIDSet
	if g.set != nil {
		set = g.set.Clone()
	}
	origin := run.origin
	if origin.mariaDB {
		domains, ok := set.(*gomysql.MariadbGTIDSet)
		if !ok {
			domains = &gomysql.MariadbGTIDSet{Sets: map[uint32]*gomysql.MariadbGTID{}}
		}
		domains.Sets[origin.domain] = &gomysql.MariadbGTID{DomainID: origin.domain, ServerID: origin.server, SequenceNumber: run.last}
		return GTIDs{domains}
	}
	servers, ok := set.(*gomysql.MysqlGTIDSet)
	if !ok {
		servers = new(gomysql.NewMysqlGTIDSet())
	}
	servers.AddGTIDWithTag(origin.uuid, origin.tag, int64(run.first))
	tags := (*servers)[origin.uuid]
	tags[origin.tag] = append(tags[origin.tag], gomysql.Interval{Start: int64(run.first), Stop: int64(run.last) + 1}).Normalize()
	return GTIDs{servers}
}

// cursor is a Resume that is still moving. Copying it takes a snapshot.
type cursor struct {
	Resume
	// run is read, but not yet in Resume.GTIDs.
	run          gtidRun
	transactions uint64
}

func (c *cursor) addGTID(origin gtidOrigin, number uint64) {
	c.Anonymous = false
	if c.run.first != 0 && c.run.last+1 == number && c.run.origin == origin {
		c.run.last = number
		return
	}
	c.settle()
	c.run = gtidRun{origin, number, number}
}

// settle brings Resume.GTIDs up to date.
func (c *cursor) settle() {
	if c.run.first != 0 {
		c.GTIDs, c.run = c.GTIDs.with(c.run), gtidRun{}
	}
}
