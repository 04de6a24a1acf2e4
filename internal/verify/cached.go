package verify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"invalidator/cacheaside/entry"
	"invalidator/internal/cache"
	"invalidator/mapping"
)

// holding says what a key held when it was read.
type holding uint8

const (
	nothing holding = iota
	unreadable
	notFoundMarker
	someValue
)

// cached is a key's content, as far as a rule's `verify` looks into it.
type cached struct {
	holding holding
	// places has an entry for each verification whose place the key has. JSON's null is nil.
	places map[int][]byte
}

// fetch reads the keys in one round trip.
func fetch(ctx context.Context, one *cache.Cache, rule *mapping.Rule, keys []mapping.Op) ([]cached, error) {
	client, err := one.Client(ctx)
	if err != nil {
		return nil, err
	}
	pipe, replies := client.Pipeline(), make([][]*redis.StringCmd, len(keys))
	for i, key := range keys {
		// The whole value comes first, then one reply for each verification.
		replies[i] = make([]*redis.StringCmd, 1+len(rule.Verify))
		if key.Form == mapping.Field {
			replies[i][0] = pipe.HGet(ctx, key.Key, key.Arg)
			continue
		}
		replies[i][0] = pipe.Get(ctx, key.Key)
		for j, v := range rule.Verify {
			if !v.InJSON() {
				replies[i][1+j] = pipe.HGet(ctx, key.Key, v.Place)
			}
		}
	}
	all, _ := pipe.Exec(ctx) // each reply has its own error
	for _, reply := range all {
		if err := reply.Err(); err != nil && !errors.Is(err, redis.Nil) && !redis.HasErrorPrefix(err, "WRONGTYPE") {
			return nil, fmt.Errorf("read cache %s: %w", one.Name(), cache.Presentable(err, rule.Secret))
		}
	}
	contents := make([]cached, len(keys))
	for i := range keys {
		switch stored, err := replies[i][0].Result(); {
		case err == nil:
			contents[i] = decodeString([]byte(stored), rule.Verify)
		case !errors.Is(err, redis.Nil):
			contents[i] = decodeHash(replies[i][1:])
		}
	}
	return contents, nil
}

func decodeString(stored []byte, verifications []mapping.Verification) cached {
	switch e, err := entry.Decode(stored); {
	case errors.Is(err, entry.ErrForeign):
	case err != nil:
		return cached{holding: unreadable}
	case e.Kind == entry.Lease:
		return cached{holding: nothing}
	case e.Kind == entry.NotFound:
		return cached{holding: notFoundMarker}
	default:
		stored = e.Payload
	}
	isJSON, places := json.Valid(stored), map[int][]byte{}
	for i, v := range verifications {
		switch {
		case isJSON && v.InJSON():
			if value, present := v.Extract(stored); present {
				places[i] = append([]byte{}, value...)
			} else {
				places[i] = nil
			}
		case v.Place == "$":
			places[i] = stored
		}
	}
	return withPlaces(places)
}

// decodeHash passes over missing fields, since hashes are often filled a field at a time.
func decodeHash(fields []*redis.StringCmd) cached {
	places := map[int][]byte{}
	for i, field := range fields {
		if field != nil && field.Err() == nil {
			places[i] = []byte(field.Val())
		}
	}
	return withPlaces(places)
}

func withPlaces(places map[int][]byte) cached {
	if len(places) == 0 {
		return cached{holding: unreadable}
	}
	return cached{someValue, places}
}
