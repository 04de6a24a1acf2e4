package state

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"testing"

	"go.uber.org/zap"

	"invalidator/canal"
	"invalidator/internal/mysqlconn"
	"invalidator/internal/refusal"
	"invalidator/internal/servers/serverstest"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func save(ctx context.Context, lease *Lease, resume *canal.Resume) error {
	_, err := lease.Save(ctx, func(place Placer) Checkpoint { return Checkpoint{Resume: place(resume)} })
	return err
}

func TestStore(t *testing.T) {
	flavors := serverstest.Flavors(t)
	db := serverstest.MySQL(t, flavors[len(flavors)-1])
	ctx, server := t.Context(), must(mysqlconn.Open(db.URL(), zap.NewNop()))(t)
	defer server.Close()
	lead := func(name string) (*Store, *Lease) {
		store := NewStore(server, name)
		lease := must(store.Acquire(ctx, zap.NewNop(), func() {}))(t)
		t.Cleanup(lease.Release)
		return store, lease
	}

	t.Run("old attachments are pruned, but never one in use", func(t *testing.T) {
		store, lease := lead("pruned")
		owed := &canal.Resume{Layouts: &canal.Layouts{Watched: []string{"owed"}}}
		for i := range 2 * keptAttachments {
			must(lease.Save(ctx, func(place Placer) Checkpoint {
				return Checkpoint{Resume: place(&canal.Resume{Layouts: &canal.Layouts{Watched: []string{fmt.Sprint(i)}}}), Debts: []Debt{{From: place(owed)}}}
			}))(t)
		}
		var stored int
		if err := db.DB.QueryRow("SELECT COUNT(*) FROM invalidator.attachments").Scan(&stored); err != nil || stored > keptAttachments+2 {
			t.Errorf("%d attachments are stored (%v)", stored, err)
		}
		debt := must(store.Status(ctx))(t).Checkpoint.Debts[0]
		if got := must(store.Resume(ctx, debt.From))(t); !reflect.DeepEqual(got, owed) {
			t.Errorf("the debt's start is %+v", got)
		}
	})

	t.Run("a former leader cannot save", func(t *testing.T) {
		_, former := lead("fenced")
		must(db.DB.Exec(fmt.Sprint("KILL ", former.Tenure())))(t)
		_, leader := lead("fenced")
		if err := save(ctx, former, &canal.Resume{}); !errors.Is(err, errNotHeld) {
			t.Errorf("its save returned %v", err)
		}
		if err := former.Keep(ctx); !errors.Is(err, ErrDeposed) {
			t.Errorf("keeping its lease returned %v", err)
		}
		if err := save(ctx, leader, &canal.Resume{}); err != nil {
			t.Error(err)
		}
	})

	t.Run("a sweep owed again outlives its settling", func(t *testing.T) {
		store, _ := lead("owed")
		must(0, store.OweSweep(ctx, "rule", "a:*"))(t)
		for want := 1; want >= 0; want-- {
			listed := must(store.OwedSweeps(ctx))(t)
			if want == 1 {
				must(0, store.OweSweep(ctx, "rule", "a:*"))(t)
			}
			must(0, store.SettleSweep(ctx, listed[0]))(t)
			if left := must(store.OwedSweeps(ctx))(t); len(left) != want {
				t.Fatalf("%d sweeps are owed; want %d", len(left), want)
			}
		}
	})

	t.Run("what cannot be read is refused, not taken for a first start", func(t *testing.T) {
		store, _ := lead("damaged")
		for _, damage := range []string{
			"UPDATE invalidator.checkpoints SET checkpoint = '{' WHERE name = 'damaged'",
			"DELETE FROM invalidator.checkpoints; INSERT INTO invalidator.schema_versions VALUES (1000)",
		} {
			must(db.DB.Exec(damage))(t)
			if _, err := store.Status(ctx); !refusal.Is(err) {
				t.Errorf("after %s: %v", damage, err)
			}
		}
	})
}
