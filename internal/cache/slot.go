package cache

import (
	"strconv"
	"strings"
	"sync"
)

const (
	slotCount = 16384
	// ownPrefix begins every key that the daemon keeps for itself, filters included.
	ownPrefix = "invalidator:"
)

var crcTable = func() (table [256]uint16) {
	for i := range table {
		crc := uint16(i) << 8
		for range 8 {
			crc = crc<<1 ^ 0x1021*(crc>>15)
		}
		table[i] = crc
	}
	return table
}()

// slotOf is CLUSTER KEYSLOT, which go-redis does not export.
func slotOf(key string) int {
	if open := strings.IndexByte(key, '{'); open >= 0 {
		if length := strings.IndexByte(key[open+1:], '}'); length > 0 {
			key = key[open+1:][:length]
		}
	}
	var crc uint16
	for i := range len(key) {
		crc = crc<<8 ^ crcTable[byte(crc>>8)^key[i]]
	}
	return int(crc % slotCount)
}

// slotTags holds the least positive number that hashes to each slot.
var slotTags = sync.OnceValue(func() *[slotCount]int32 {
	var tags [slotCount]int32
	for n, missing := 1, slotCount; missing > 0; n++ {
		if tag := &tags[slotOf(strconv.Itoa(n))]; *tag == 0 {
			*tag = int32(n)
			missing--
		}
	}
	return &tags
})

// anySlot stands for the slot of a key on a server that is no cluster.
const anySlot = -1

// ownKey names a key of the daemon's that hashes to slot.
func ownKey(kind string, slot int) string {
	if slot == anySlot {
		return ownPrefix + kind
	}
	return ownPrefix + "{" + strconv.Itoa(int(slotTags()[slot])) + "}:" + kind
}
