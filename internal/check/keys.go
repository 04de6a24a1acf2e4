package check

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
	"invalidator/internal/cache"
	"invalidator/internal/lookup"
	"invalidator/internal/sample"
	"invalidator/internal/sweep"
	"invalidator/mapping"
)

const (
	rowsPerRule = 500
	// patternTime bounds the search for the keys of one pattern.
	patternTime = 2 * time.Second
)

// checkKeys says how many of each key's renderings exist, since deleting a misspelled key succeeds.
func (c *checker) checkKeys(ctx context.Context, rules *mapping.Rules, catalog *schema.Catalog, caches []*cache.Cache) {
	reader, err := sample.NewReader(c.Source, rules.Location())
	if c.failed("keys", err) {
		return
	}
	defer reader.Close()
	all := rules.All()
	parts := make([]checker, len(all))
	var group errgroup.Group
	group.SetLimit(sample.Sessions)
	for i, rule := range all {
		if ctx.Err() != nil {
			break
		}
		c.Progress(fmt.Sprintf("looking for keys: rule %d of %d", i+1, len(all)))
		parts[i].Config = c.Config
		group.Go(func() error {
			err := parts[i].checkKeysOf(ctx, reader, rules, rule, rule.Tables(catalog), caches)
			parts[i].failed("keys", c.Source.NeedsGrant(err, "SELECT ON "+rule.Table()))
			return nil
		})
	}
	_ = group.Wait() // failures are findings
	silent := 0
	for _, part := range parts {
		if c.findings = append(c.findings, part.findings...); part.findings == nil {
			silent++
		}
	}
	if silent > 0 {
		c.ok("keys", "rules with no key to look for, as for an empty table: %d", silent)
	}
}

func (c *checker) checkKeysOf(ctx context.Context, reader *sample.Reader, rules *mapping.Rules, rule *mapping.Rule, tables []*schema.Table, caches []*cache.Cache) error {
	var inserts []rows.Change
	err := reader.SampleEach(ctx, tables, rule.Inputs(), nil, rowsPerRule, func(table *sample.Table, drawn []sample.Row) error {
		for _, row := range drawn {
			inserts = append(inserts, rows.Change{Selection: table.Selection, Op: rows.Insert, After: row.Values})
		}
		return nil
	})
	if err != nil || inserts == nil {
		return err
	}
	for _, key := range rules.Keys(rule) {
		if key.Form == mapping.Publish {
			continue
		}
		output, err := lookup.Complete(ctx, c.Source.DB, key.Alone.NewMapper().Map(inserts))
		if err != nil {
			return err
		}
		for _, one := range caches {
			if len(output.Invalidations) > 0 && (rule.Cache == "" || rule.Cache == one.Name()) {
				if err := c.lookFor(ctx, one, rule, key, output.Invalidations); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (c *checker) lookFor(ctx context.Context, one *cache.Cache, rule *mapping.Rule, key mapping.Key, invs []mapping.Invalidation) error {
	client, err := one.Client(ctx)
	if err != nil {
		return err
	}
	var sweeps []mapping.Sweep
	// Each reply has its own error.
	replies, _ := client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, inv := range invs {
			for key := range inv.Keys.All() {
				pipe.Exists(ctx, key)
			}
			for _, op := range inv.Ops {
				if op.Form == mapping.Field {
					pipe.HGet(ctx, op.Key, op.Arg)
				} else {
					pipe.Exists(ctx, op.Key)
				}
			}
			sweeps = append(sweeps, inv.Sweeps...)
		}
		return nil
	})
	found := 0
	for _, reply := range replies {
		exists, counted := reply.(*redis.IntCmd)
		switch err := reply.Err(); {
		case errors.Is(err, redis.Nil), redis.HasErrorPrefix(err, "WRONGTYPE"):
		case redis.HasErrorPrefix(err, "NOPERM"): // no reason for the daemon to fail
			c.add(Warning, "keys", "allow the user EXISTS and HGET on the rule's keys",
				"rule %s: %s cannot be looked for in cache %s: %v", rule.Name, mapping.Printable(key.Text), one.Name(), cache.Presentable(err, rule.Secret))
			return nil
		case err != nil:
			return fmt.Errorf("rule %s: look for keys in cache %s: %w", rule.Name, one.Name(), cache.Presentable(err, rule.Secret))
		case !counted || exists.Val() > 0:
			found++
		}
	}
	matched, err := countMatched(ctx, one, sweeps)
	if err != nil {
		return err
	}
	summary := fmt.Sprintf("rule %s: %s: %d of %d sampled keys exist in cache %s",
		rule.Name, mapping.Printable(key.Text), found+matched, len(replies)+len(sweeps), one.Name())
	if found+matched > 0 {
		c.ok("keys", "%s", summary)
		return nil
	}
	for example := range invs[0].Commands() {
		c.add(Warning, "keys", "unless the cache is cold, compare the spelling with what redis-cli --scan shows", "%s; one gives %s", summary, example)
		break
	}
	return nil
}

// countMatched counts the patterns that a key was found for in the time allowed.
func countMatched(ctx context.Context, one *cache.Cache, sweeps []mapping.Sweep) (int, error) {
	if sweeps == nil {
		return 0, nil
	}
	limited, cancel := context.WithTimeout(ctx, patternTime)
	defer cancel()
	matched := map[int]bool{}
	err := sweep.Scan(limited, one, sweeps, func(i int, _ string) { matched[i] = true })
	if limited.Err() != nil {
		err = ctx.Err()
	}
	return len(matched), err
}
