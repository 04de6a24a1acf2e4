package rows

import (
	"encoding/hex"
	"slices"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"
)

func FuzzDecode(f *testing.F) {
	for seed := range uint64(30) {
		table, eventType := newRandom(seed).table(1+int(seed%6)), plainEvents[seed%6]
		f.Add(table.tableMap(), byte(eventType), table.event(eventType, 2, 0.9), seed%2 == 0)
	}
	f.Fuzz(func(t *testing.T, tableMap []byte, eventType byte, body []byte, mariaDB bool) {
		m, err := ParseTableMap(tableMap, mariaDB)
		if err != nil {
			return
		}
		if _, name, err := TableName(tableMap); err != nil || name != m.name {
			t.Fatalf("TableName = %v, %v; want %v", name, err, m.name)
		}
		table, ok := m.Layout(nil)
		if !ok {
			return
		}
		var buf Buffer
		err = NewDecoder(m, selectAll(table), testZone).Decode(&buf, replication.EventType(eventType), body)
		if err != nil && buf.Size() != 0 {
			t.Fatalf("%d bytes were appended beside the error %v", buf.Size(), err)
		}
	})
}

func FuzzJSON(f *testing.F) {
	f.Add(must(hex.DecodeString("0001001c000b000100020c0061" + "02001000050100" + "0c0a000178")))
	f.Add(must(hex.DecodeString("0ff6040302" + "845a")))
	// Both members of each array are the next array, so the text would double 60 times.
	f.Add(slices.Concat([]byte{jsonSmallArray}, slices.Repeat([]byte{2, 0, 0, 0, jsonSmallArray, 10, 0, jsonSmallArray, 10, 0}, 60), make([]byte, 4)))
	f.Fuzz(func(t *testing.T, document []byte) {
		if text, _ := appendJSON(nil, document); len(text) > 32*len(document)+256 {
			t.Fatalf("%d bytes became %d", len(document), len(text))
		}
	})
}

func FuzzInflate(f *testing.F) {
	f.Add(must(hex.DecodeString("8903" + "4b4c4a0600")))
	f.Add(must(hex.DecodeString("843fffffff789c" + "4b4c4a0600")))
	f.Fuzz(func(t *testing.T, packed []byte) {
		const bestRatio = 1032
		if data, _ := inflate(slices.Clip(packed)); cap(data) > 4*bestRatio*len(packed)+128<<10 {
			t.Fatalf("%d bytes took %d", len(packed), cap(data))
		}
	})
}
