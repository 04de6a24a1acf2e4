package commands

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"invalidator/cacheaside/entry"
	"invalidator/internal/verify"
)

func testVerify(s session) {
	s.SQL(`CREATE TABLE t(id INT PRIMARY KEY, price DECIMAL(5,2), name VARCHAR(9));
		INSERT INTO t VALUES (1,4.9,'a'), (2,4.9,'b'), (3,1,'c'), (4,1,'d'), (5,1,'e'), (6,1,'f'), (7,1,NULL), (8,1,'private'), (9,1,'i')`)
	s.Rules(`rules:
  - {name: json, table: shop.t, keys: ['j:{id}'], verify: {price: $.price, name: $.who.name}}
  - {name: hash, table: shop.t, keys: ['h:{id}'], verify: {price: cost}}
  - {name: field, table: shop.t, keys: [{key: all, field: '{id}'}], verify: {price: $}}
  - {name: hidden, table: shop.t, secret: true, sweep: false, keys: ['s:{name}'], verify: {name: $}}
  - {name: bare, table: shop.t, keys: ['b:{id}']}`)
	stored := func(kind entry.Kind, payload string) string {
		return string(entry.Entry{Kind: kind, Payload: []byte(payload)}.Encode())
	}
	s.set("j:1", `{"price": 4.9, "who": {"name": "a"}}`)
	s.set("j:3", stored(entry.Value, `{"price": "1", "who": {"name": "c"}}`))
	s.set("j:5", stored(entry.Lease, ""))
	s.set("j:7", `{"price": 1, "who": {"name": null}}`)
	s.set("j:9", "O:8:not JSON")
	s.must(s.Redis.Client.HSet(s.t.Context(), "h:1", "cost", "4.9").Err())
	s.must(s.Redis.Client.HSet(s.t.Context(), "all", "1", "4.90").Err())
	s.run("verify", 0, "skipping 1 rule")

	s.set("j:2", `{"price": 4.9, "who": {"name": "\u001b"}}`)
	s.set("j:4", stored(entry.Value, `{"price": 2, "who": {"name": "d"}}`))
	s.set("j:6", stored(entry.NotFound, ""))
	s.set("s:private", "private too")
	s.must(s.Redis.Client.HSet(s.t.Context(), "h:2", "cost", "5").Err())
	s.must(s.Redis.Client.HSet(s.t.Context(), "all", "2", "5").Err())
	var stale []string
	for _, one := range runJSON[verify.Report](s, "verify --all", 1).Stale {
		stale = append(stale, one.Key+one.Field)
	}
	if want := []string{"all2", "h:2", "<secret>", "j:2", "j:4", "j:6"}; !slices.Equal(stale, want) {
		s.t.Errorf("got %q, want %q", stale, want)
	}
	s.run("verify --repair", 0, "price is 1.00, cached as 2", `cached as "\x1b"`, "!private")
	s.Gone("j:2", "j:4", "j:6", "h:2", "s:private")
	s.Kept("j:1", "j:3", "j:5", "j:7", "j:9", "h:1", "all")
	s.run("verify", 0)
	s.run("verify bare", 1, "no verify field")
	s.run("verify jsno", 1, `did you mean "json"`)
	s.Cache("h:1")
	s.run("verify hash", 1, "no cached value has")
}

// testVerifyUnderWrites flips a few hot rows while readers keep them cached.
func testVerifyUnderWrites(s session) {
	s.SQL("CREATE TABLE t(id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (0,0), (1,0), (2,0), (3,0), (4,0)")
	s.Rules("rules: [{table: shop.t, keys: ['t:{id}'], verify: {n: $}}]")
	s.Start()
	ctx, stop := context.WithCancel(s.t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	load.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			// The value is stored after the write, as a slow reader would, so most looks find a mismatch.
			var n int
			if s.MySQL.DB.QueryRowContext(ctx, "SELECT n FROM shop.t WHERE id = ?", i%5).Scan(&n) == nil {
				_, _ = s.MySQL.DB.ExecContext(ctx, "UPDATE shop.t SET n = n + 1 WHERE id = ?", i%5) // it fails at the end
				for id := range 5 {
					s.Redis.Client.SetNX(ctx, fmt.Sprint("t:", id), n, 0)
				}
			}
		}
	})
	for compared := 0; compared < 3; {
		compared += runJSON[verify.Report](s, "verify", 0).Rules[0].Compared
	}
}
