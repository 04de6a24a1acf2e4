package servers_test

import (
	"testing"

	"invalidator/internal/servers/serverstest"
)

func TestMySQLReplicatesAndSurvivesAKill(t *testing.T) {
	for _, flavor := range serverstest.Flavors(t) {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			primary, replica := serverstest.MySQL(t, flavor), serverstest.MySQL(t, flavor)
			_, err := primary.DB.Exec("CREATE DATABASE d; CREATE TABLE d.t(id INT PRIMARY KEY); INSERT INTO d.t VALUES (1)")
			check(t, err)

			primary.Kill()
			check(t, primary.Start())
			var id int
			check(t, primary.DB.QueryRow("SELECT id FROM d.t").Scan(&id))
			if file, offset, err := primary.BinlogPosition(); file != 2 || offset == 0 || err != nil {
				t.Errorf("position after a restart = %d:%d, %v; want one in file 2", file, offset, err)
			}

			check(t, replica.ReplicateFrom(primary))
			serverstest.Eventually(t, patience, "the row on the replica", func() bool {
				return replica.DB.QueryRow("SELECT id FROM d.t").Scan(&id) == nil
			})
		})
	}
}
