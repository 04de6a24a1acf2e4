package canal

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"
)

func TestCountedRunsMakeTheSameSetAsAddingEachGTID(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	origins := []gtidOrigin{{uuid: uuid.UUID{1}}, {uuid: uuid.UUID{2}}, {uuid: uuid.UUID{1}, tag: gomysql.NewTag("batch")}}
	numbers, want := make([]uint64, len(origins)), gomysql.NewMysqlGTIDSet()
	var c, snapshot cursor
	var atSnapshot string
	for step, i := 0, 0; step < 500; step++ {
		if random.IntN(5) == 0 {
			i = random.IntN(len(origins))
		}
		numbers[i] += 1 + random.Uint64N(10)/9
		c.addGTID(origins[i], numbers[i])
		want.AddGTIDWithTag(origins[i].uuid, origins[i].tag, int64(numbers[i]))
		if step == 250 {
			snapshot, atSnapshot = c, want.String()
		}
	}
	c.settle()
	snapshot.settle()
	if c.GTIDs.String() != want.String() || snapshot.GTIDs.String() != atSnapshot {
		t.Errorf("got %s, and %s at the snapshot; want %s and %s", c.GTIDs, snapshot.GTIDs, &want, atSnapshot)
	}
}

func TestStoredPositionsOpenWhole(t *testing.T) {
	for _, stored := range []string{
		`{"era":5,"file":2,"offset":157,"server":"7","log":"mariadb-bin","created":9,"last":{"size":31,"sum":8},"gtids":"0-7-12,1-7-3","changed":"0-7-9"}`,
		`{"era":5,"file":1000001,"offset":4,"server":"a","log":"b.c","gtids":"01000000-0000-0000-0000-000000000000:1-5:7:tag:1","anonymous":true}`,
	} {
		var position Position
		if err := json.Unmarshal([]byte(stored), &position); err != nil {
			t.Fatal(err)
		}
		if again, err := json.Marshal(position); err != nil || string(again) != stored {
			t.Errorf("%s\nbecame\n%s, %v", stored, again, err)
		}
	}
}
