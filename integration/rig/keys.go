package rig

import (
	"time"

	"github.com/redis/go-redis/v9"
)

// Cache stores a string under each key.
func (r *Rig) Cache(keys ...string) {
	r.t.Helper()
	pipe := r.Redis.Client.Pipeline()
	for _, key := range keys {
		pipe.Set(r.t.Context(), key, "cached", 0)
	}
	_, err := pipe.Exec(r.t.Context())
	check(r.t, "cache keys", err)
}

// Gone fails the test unless all the keys disappear.
func (r *Rig) Gone(keys ...string) {
	r.t.Helper()
	for deadline := time.Now().Add(r.Timeout); ; time.Sleep(pollInterval) {
		if keys, _ = r.partition(keys); len(keys) == 0 {
			return
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("%d keys still cached after %v: %.200q", len(keys), r.Timeout, sample(keys))
		}
	}
}

// Kept fails the test unless all the keys exist now. Settle the daemon first.
func (r *Rig) Kept(keys ...string) {
	r.t.Helper()
	if _, missing := r.partition(keys); len(missing) > 0 {
		r.t.Fatalf("%d keys wrongly deleted: %.200q", len(missing), sample(missing))
	}
}

func (r *Rig) partition(keys []string) (present, missing []string) {
	r.t.Helper()
	pipe := r.Redis.Client.Pipeline()
	replies := make([]*redis.IntCmd, len(keys))
	for i, key := range keys {
		replies[i] = pipe.Exists(r.t.Context(), key)
	}
	_, err := pipe.Exec(r.t.Context())
	check(r.t, "look for keys", err)
	for i, key := range keys {
		if replies[i].Val() > 0 {
			present = append(present, key)
		} else {
			missing = append(missing, key)
		}
	}
	return present, missing
}

func sample(keys []string) []string { return keys[:min(len(keys), 20)] }
