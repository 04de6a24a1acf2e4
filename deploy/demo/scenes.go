package main

import (
	"context"
	"fmt"
	"strings"
)

func (s *stage) showUpdate(ctx context.Context) error {
	fmt.Println("\n1. A commit deletes its keys, twice.")
	old, err := s.redis.Client.Get(ctx, "product:1").Result()
	if err != nil {
		return err
	}
	if err := s.write(ctx, "UPDATE shop.products SET price = 4.90 WHERE id = 1"); err != nil {
		return err
	}
	if err := s.expectGone(ctx, "product:1", "product:sku:tea-1", "category:1:products"); err != nil {
		return err
	}
	if err := s.redis.Client.Set(ctx, "product:1", old, 0).Err(); err != nil {
		return err
	}
	s.cached = append(s.cached, "product:1")
	say("A slow reader now stores the old row, %s. The second delete follows.", old)
	if err := s.expectGone(ctx, "product:1"); err != nil {
		return err
	}
	return s.settle(ctx)
}

func (s *stage) showOutage(ctx context.Context) error {
	fmt.Println("\n2. Redis is down while a row changes.")
	if err := s.redis.Client.Save(ctx).Err(); err != nil {
		return err
	}
	s.redis.Stop()
	if err := s.write(ctx, "UPDATE shop.products SET price = 9.50 WHERE id = 2"); err != nil {
		return err
	}
	kept := "The daemon keeps the binlog position, to replay from there."
	if s.kafka != nil {
		kept = "The failed delete goes to Kafka."
	}
	err := s.awaitGauges(ctx, "the delete to fail", func(g gauges) bool {
		if s.kafka != nil {
			return g["invalidator_retries_pending"]+g["invalidator_dead_letters"] > 0
		}
		return g["invalidator_replays_pending"] > 0
	})
	if err != nil {
		return err
	}
	say("%s Redis comes back with its old data.", kept)
	if err := s.redis.Start(); err != nil {
		return err
	}
	if err := s.expectGone(ctx, "product:2", "product:sku:cup-1", "category:2:products"); err != nil {
		return err
	}
	return s.settle(ctx)
}

func (s *stage) showDeadLetter(ctx context.Context) error {
	fmt.Println("\n3. A Redis ACL refuses one key.")
	if err := s.allowKeys(ctx, "~invalidator:*", "~product:sku:*", "~category:*"); err != nil {
		return err
	}
	if err := s.write(ctx, "UPDATE shop.products SET price = 35.00 WHERE id = 3"); err != nil {
		return err
	}
	if err := s.expectGone(ctx, "product:sku:ket-1", "category:3:products"); err != nil {
		return err
	}
	err := s.awaitGauges(ctx, "a dead letter", func(g gauges) bool {
		return g["invalidator_dead_letters"] > 0 && g["invalidator_pending"] == 0
	})
	if err != nil {
		return err
	}
	say("The deletes of product:3 fail their retry too, and become a dead letter.")
	if err := s.showCommand("deadletter", "list"); err != nil {
		return err
	}
	if err := s.allowKeys(ctx, "~*"); err != nil {
		return err
	}
	say("The ACL is mended. The daemon would try again within 30 s; a replay does it now.")
	if err := s.showCommand("deadletter", "replay", "--all"); err != nil {
		return err
	}
	return s.expectGone(ctx, "product:3")
}

func (s *stage) allowKeys(ctx context.Context, patterns ...string) error {
	return s.redis.Client.ACLSetUser(ctx, "invalidator", append([]string{"resetkeys"}, patterns...)...).Err()
}

func (s *stage) showCommand(args ...string) error {
	say("$ invalidator %s", strings.Join(args, " "))
	output, err := s.command(args...).CombinedOutput()
	for line := range strings.Lines(string(output)) {
		say("%s", strings.TrimRight(line, "\n"))
	}
	return err
}
