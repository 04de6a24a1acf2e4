package bloom

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// buildTTL is how long a build outlives its last Add, which frees the memory
// of one whose writer died.
const buildTTL = 10 * time.Minute

// ErrBuildLost means that a build's key was dropped, evicted, left to expire,
// replaced by a later build, or carried over a restart or failover of Redis.
var ErrBuildLost = errors.New("the build's key was lost")

// Build is a filter being filled beside the live one. Readers do not see it
// before Enforce.
type Build struct {
	filter Filter
	client redis.Cmdable
	stamp  []byte
}

// Setting the last bit allocates the whole string now, so that no later Add
// needs more memory.
var beginScript = redis.NewScript(luaBits + `
redis.call('SET', KEYS[2], ARGV[1] .. history(), 'PX', ARGV[2])
return redis.call('SETBIT', KEYS[2], ARGV[3], 0)`)

// BeginBuild starts an empty filter in place of any unfinished one. From its
// return, [Filter.Add] reaches the build too.
func (f Filter) BeginBuild(ctx context.Context, client redis.Cmdable) (*Build, error) {
	if err := f.Validate(); err != nil {
		return nil, err
	}
	hashes, bits := f.shape()
	stamp := append([]byte(prefix), byte(hashes))
	stamp = binary.BigEndian.AppendUint32(stamp, uint32(bits))
	stamp = append(stamp, rand.Text()[:stampSize-len(stamp)]...)

	lastBit := 8*headerSize + int64(bits) - 1
	if err := beginScript.Run(ctx, client, f.keys(), stamp, buildTTL.Milliseconds(), lastBit).Err(); err != nil {
		return nil, fmt.Errorf("begin building filter %q: %w", f.Name, err)
	}
	return &Build{filter: f, client: client, stamp: stamp}, nil
}

var fillScript = redis.NewScript(luaBits + `
if redis.call('GETRANGE', KEYS[2], 0, 23) ~= ARGV[1] then return 0 end
add(KEYS[2], ARGV[2])
return redis.call('PEXPIRE', KEYS[2], ARGV[3])`)

// Add puts values from the table into the build alone. After an error, repeat
// the call or abandon the build.
func (b *Build) Add(ctx context.Context, values []string) error {
	for chunk := range slices.Chunk(values, valuesPerCall) {
		reply := fillScript.Run(ctx, b.client, b.filter.keys(), b.stamp, digests(chunk), buildTTL.Milliseconds())
		if err := b.held(reply); err != nil {
			return err
		}
	}
	return nil
}

var enforceScript = redis.NewScript(luaBits + `
local header = ARGV[1] .. history()
if redis.call('GETRANGE', KEYS[2], 0, 63) == header then
	redis.call('RENAME', KEYS[2], KEYS[1])
elseif redis.call('GETRANGE', KEYS[1], 0, 63) ~= header then
	return 0
end
return redis.call('PEXPIRE', KEYS[1], ARGV[2])`)

// Enforce makes the build the live filter, unless it is that already, and keeps
// it in force for ttl from now. It returns [ErrBuildLost] if the build may have
// missed an Add.
func (b *Build) Enforce(ctx context.Context, ttl time.Duration) error {
	return b.held(enforceScript.Run(ctx, b.client, b.filter.keys(), b.stamp, ttl.Milliseconds()))
}

func (b *Build) held(reply *redis.Cmd) error {
	held, err := reply.Bool()
	if err == nil && !held {
		err = ErrBuildLost
	}
	if err != nil {
		return fmt.Errorf("build filter %q: %w", b.filter.Name, err)
	}
	return nil
}
