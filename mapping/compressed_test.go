package mapping

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
)

func TestCompressedKeysComeBackWhole(t *testing.T) {
	for seed := range byte(50) {
		bytes := rand.NewChaCha8([32]byte{seed})
		random := rand.New(bytes)
		keys := make([]string, random.IntN(1<<(seed%12)))
		for i := range keys {
			key := make([]byte, random.IntN(1<<random.IntN(12)))
			_, _ = bytes.Read(key)
			keys[i] = string(key)
		}
		inv := Invalidation{Rule: "r", Secret: true, Keys: KeysOf(keys...), Ops: []Op{{Field, "hash", "field"}}}
		if got := inv.Compress().Expand(); !reflect.DeepEqual(got, inv) {
			t.Fatalf("seed %d: %d keys came back as %d others", seed, len(keys), got.Keys.Len())
		}
	}
}

func TestARulesKeysShrink(t *testing.T) {
	keys := make([]string, 1000)
	for i := range keys {
		keys[i] = fmt.Sprint("product:", 7919*i)
	}
	inv := Invalidation{Keys: KeysOf(keys...)}
	if got := inv.Compress().Size(); got > inv.Size()/3 {
		t.Errorf("%d bytes became %d", inv.Size(), got)
	}
}
