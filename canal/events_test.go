package canal

import (
	"math"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"invalidator/canal/wire"
)

func eventAt(kind replication.EventType, logPos, size uint32) *wire.Event {
	return &wire.Event{EventHeader: replication.EventHeader{EventType: kind, LogPos: logPos, EventSize: size}, Body: make([]byte, 32)}
}

func TestTheBoundaryFollowsOffsets(t *testing.T) {
	const begin, other, commit = replication.MARIADB_GTID_EVENT, replication.INTVAR_EVENT, replication.XID_EVENT
	for name, test := range map[string]struct {
		from, read, boundary uint64
		events               []*wire.Event
	}{
		"inside a transaction":     {100, 190, 100, []*wire.Event{eventAt(begin, 140, 40), eventAt(other, 190, 50)}},
		"offset 0 inside it":       {100, 230, 230, []*wire.Event{eventAt(begin, 140, 40), eventAt(other, 0, 50), eventAt(commit, 230, 30)}},
		"not to a point past 4GiB": {math.MaxUint32 - 9, 1<<32 + 60, math.MaxUint32 - 9, []*wire.Event{eventAt(begin, 30, 40), eventAt(commit, 60, 30)}},
	} {
		s := NewStream(Config{}, &Resume{Position: Position{Point: Point{Offset: test.from}, Server: "1"}})
		for _, event := range test.events {
			if err := s.handle(t.Context(), event); err != nil {
				t.Fatal(err)
			}
		}
		if s.now.Offset != test.read || s.boundary.Offset != test.boundary {
			t.Errorf("%s: read to %d with the boundary at %d; want %d and %d", name, s.now.Offset, s.boundary.Offset, test.read, test.boundary)
		}
	}
}

func FuzzSplitQuery(f *testing.F) {
	f.Add(byte(replication.QUERY_EVENT), append(make([]byte, 14), "BEGIN"...))
	f.Add(byte(replication.MARIADB_QUERY_COMPRESSED_EVENT), append(make([]byte, 14), 0x81, 1, 0))
	f.Fuzz(func(_ *testing.T, kind byte, body []byte) {
		_, _, _, _ = splitQuery(&wire.Event{EventHeader: replication.EventHeader{EventType: replication.EventType(kind)}, Body: body})
	})
}
