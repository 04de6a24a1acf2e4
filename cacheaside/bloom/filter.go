package bloom

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// defaultErrorRate applies to a [Filter] that sets none. It leaves a full
// filter comfortably above 99% of absent values refused.
const defaultErrorRate = 0.005

// maxBits is what fits behind the header in Redis's longest string, 512 MiB.
const maxBits = 1<<32 - 8*headerSize

// Filter is the writer's side of a filter. It holds no state.
type Filter struct {
	// Name is what readers know the filter by. It has no braces.
	Name string
	// Capacity is the number of values to size for. More are accepted, and
	// raise the error rate.
	Capacity int
	// ErrorRate is the share of absent values that pass at Capacity. Zero
	// means 0.005.
	ErrorRate float64
}

// Validate reports why the filter cannot be built, without asking Redis.
func (f Filter) Validate() error {
	switch {
	case f.Name == "" || strings.ContainsAny(f.Name, "{}"):
		return fmt.Errorf("filter %q: give it a name without braces", f.Name)
	case f.Capacity < 1:
		return fmt.Errorf("filter %q: capacity must be at least 1", f.Name)
	case f.ErrorRate != 0 && !(f.ErrorRate >= 1e-9 && f.ErrorRate < 1):
		return fmt.Errorf("filter %q: error rate must be at least 1e-9 and below 1", f.Name)
	}
	if _, bits := f.shape(); bits > maxBits {
		return fmt.Errorf("filter %q needs over 512 MiB: lower its capacity or raise its error rate", f.Name)
	}
	return nil
}

// shape returns the number of hashes, and the fewest bits with which that many
// meet the error rate.
func (f Filter) shape() (hashes, bits float64) {
	rate := f.ErrorRate
	if rate == 0 {
		rate = defaultErrorRate
	}
	hashes = max(1, math.Round(-math.Log2(rate)))
	bitsPerValue := -hashes / math.Log1p(-math.Pow(rate, 1/hashes))
	return hashes, max(64, math.Ceil(bitsPerValue*float64(f.Capacity)))
}

// keys returns the live key and the building key, which share a cluster slot.
func (f Filter) keys() []string {
	return []string{Key(f.Name), Key(f.Name) + ":build"}
}

var addScript = redis.NewScript(luaBits + `
add(KEYS[1], ARGV[1])
add(KEYS[2], ARGV[1])
return 1`)

// Add makes values pass the live filter and any build under way. It creates
// neither, and needs only Name. After an error the filter may refuse them.
func (f Filter) Add(ctx context.Context, client redis.Cmdable, values []string) error {
	for chunk := range slices.Chunk(values, valuesPerCall) {
		if err := addScript.Run(ctx, client, f.keys(), digests(chunk)).Err(); err != nil {
			return fmt.Errorf("add to filter %q: %w", f.Name, err)
		}
	}
	return nil
}

// Drop removes the live filter and any build under way, so that every value
// passes until a build that begins later is enforced. It needs only Name.
func (f Filter) Drop(ctx context.Context, client redis.Cmdable) error {
	if err := client.Unlink(ctx, f.keys()...).Err(); err != nil {
		return fmt.Errorf("drop filter %q: %w", f.Name, err)
	}
	return nil
}
