package retry

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"invalidator/internal/cache"
	"invalidator/mapping"
)

func TestUnlistedMembersAreNotLost(t *testing.T) {
	work := mapping.Invalidation{Rule: "product", Keys: mapping.KeysOf("named"), Ops: []mapping.Op{{Form: mapping.Tag, Key: "tag"}}}
	missed := misses{}
	missed.add([]cache.Failure{{Work: mapping.Invalidation{Rule: "product", Keys: mapping.KeysOf("named", "member")}, Err: errors.New("timeout")}})
	if got := missed.outside([]mapping.Invalidation{work}); !maps.EqualFunc(got, map[string][]string{"product": {"member"}}, slices.Equal) {
		t.Errorf("got %q", got)
	}
}
