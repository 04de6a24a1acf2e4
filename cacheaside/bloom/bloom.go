// Package bloom keeps a Bloom filter in one plain Redis string, so that
// readers can refuse lookups of rows that do not exist.
//
// The filter may only ever err by letting a value through. Its bits, its
// parameters and its validity are therefore one key, which appears whole, by a
// rename, and expires unless the writer renews it. The key also names the
// replication history in which it was built, since a snapshot or a promoted
// replica may lack the latest values. Without a valid key every value passes.
//
// Readers need only [MayContain] and the filter's name. The one writer uses a
// [Filter], and must:
//
//   - Add each new value, and Drop the filter when it cannot know one;
//   - call BeginBuild, wait until every value added earlier is visible in the
//     table, and only then read the table into the [Build];
//   - call Enforce only while it is not behind with its Adds.
package bloom

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"
)

const (
	// The header is a stamp and the server's 40-byte replication id. The stamp
	// is prefix, hash count (1 byte), bit count (4 bytes, big-endian) and a
	// random build id. The bits follow the header.
	prefix     = "\xffBF\x01"
	stampSize  = 24
	headerSize = stampSize + 40
	digestSize = 12

	// A script blocks Redis, so each call takes few enough values to last
	// about a millisecond.
	valuesPerCall = 128
)

// luaBits is shared by the scripts. They derive positions from the header of
// the key at hand, so a filter and its rebuild can differ in size.
const luaBits = `
local function history()
	return redis.call('INFO', 'replication'):match('master_replid:(%x+)')
end
local function shape(key)
	local header = redis.call('GETRANGE', key, 0, 23)
	if #header < 24 or header:sub(1, 4) ~= '\255BF\1' then return nil end
	return struct.unpack('>BI4', header, 5)
end
local function each_bit(hashes, bits, digests, at, visit)
	local x, y = struct.unpack('>I6I6', digests, at)
	x, y = x % bits, y % bits
	for i = 1, hashes do
		if not visit(512 + x) then return false end
		x, y = (x + y) % bits, (y + i) % bits
	end
	return true
end
local function add(key, digests)
	local hashes, bits = shape(key)
	if not hashes then return end
	local function set(bit) return redis.call('SETBIT', key, bit, 1) end
	for at = 1, #digests, 12 do each_bit(hashes, bits, digests, at, set) end
end
`

var checkScript = redis.NewScript(luaBits + `
local hashes, bits = shape(KEYS[1])
if hashes and redis.call('GETRANGE', KEYS[1], 24, 63) ~= history() then hashes = nil end
local function is_set(bit) return redis.call('GETBIT', KEYS[1], bit) == 1 end
local passes = {}
for at = 1, #ARGV[1], 12 do
	passes[#passes + 1] = (not hashes or each_bit(hashes, bits, ARGV[1], at, is_set)) and 1 or 0
end
return passes`)

// Key returns the Redis key of the filter with the given name.
func Key(name string) string {
	return "invalidator:filter:{" + name + "}"
}

// MayContain reports for each value whether it passes the named filter. False
// means that the value is not in the table. With no valid filter all are true.
func MayContain(ctx context.Context, client redis.Scripter, name string, values []string) ([]bool, error) {
	passes := make([]bool, 0, len(values))
	for chunk := range slices.Chunk(values, valuesPerCall) {
		reply, err := checkScript.Run(ctx, client, []string{Key(name)}, digests(chunk)).BoolSlice()
		if err != nil {
			return nil, fmt.Errorf("check filter %q: %w", name, err)
		}
		passes = append(passes, reply...)
	}
	return passes, nil
}

// digests packs two 48-bit hashes a value: sizes that Lua's floats hold exactly.
func digests(values []string) []byte {
	packed := make([]byte, 0, digestSize*len(values))
	for _, value := range values {
		sum := sha256.Sum256([]byte(value))
		packed = append(packed, sum[:digestSize]...)
	}
	return packed
}
