package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// cacheEntries selects what the shop's application would cache, and a key that is no cache entry.
const cacheEntries = `
	SELECT CONCAT('product:', id), JSON_OBJECT('name', name, 'price', price) FROM shop.products
	UNION ALL SELECT CONCAT('product:sku:', LOWER(sku)), id FROM shop.products
	UNION ALL SELECT CONCAT('category:', category_id, ':products'), GROUP_CONCAT(id) FROM shop.products GROUP BY category_id
	UNION ALL SELECT CONCAT('category:', id), name FROM shop.categories
	UNION ALL SELECT 'categories', COALESCE(GROUP_CONCAT(name), '') FROM shop.categories
	UNION ALL SELECT 'session:42', 'signed in'`

func (s *stage) fillCache(ctx context.Context) error {
	rows, err := s.mysql.DB.QueryContext(ctx, cacheEntries)
	if err != nil {
		return err
	}
	defer rows.Close()
	s.cached = nil
	for rows.Next() {
		var key, value string
		if err := rows.Scan(&key, &value); err != nil {
			return err
		}
		if err := s.redis.Client.Set(ctx, key, value, 0).Err(); err != nil {
			return err
		}
		s.cached = append(s.cached, key)
	}
	return rows.Err()
}

func (s *stage) write(ctx context.Context, statement string) error {
	say("mysql> %s;", statement)
	_, err := s.mysql.DB.ExecContext(ctx, statement)
	return err
}

// missing returns the cached keys that Redis no longer has.
func (s *stage) missing(ctx context.Context) ([]string, error) {
	present, err := s.redis.Client.Keys(ctx, "*").Result()
	return slices.DeleteFunc(slices.Clone(s.cached), func(key string) bool { return slices.Contains(present, key) }), err
}

// expectGone waits until these keys have vanished, and no others.
func (s *stage) expectGone(ctx context.Context, keys ...string) error {
	err := s.await(ctx, func() error {
		missing, err := s.missing(ctx)
		if err == nil && !slices.Equal(slices.Sorted(slices.Values(missing)), slices.Sorted(slices.Values(keys))) {
			return fmt.Errorf("%q vanished, where the demo expects %q; has rules.yaml changed?", missing, keys)
		}
		return err
	})
	if err != nil {
		return err
	}
	s.cached = slices.DeleteFunc(s.cached, func(key string) bool { return slices.Contains(keys, key) })
	say("gone:  %s  (%d other keys stay)", strings.Join(keys, "  "), len(s.cached))
	return nil
}
