package mapping

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
)

// sample holds every form, with bytes that are not text.
func sample(t *testing.T) Invalidation {
	catalog := catalogOf(t, fullImage, wideTable)
	rules := mustBind(t, catalog, `{table: shop.t, sweep: true, cache: eu, keys: ["k:{name}", all, {publish: c, message: "{name}"},
		{key: h, field: "{name}"}, "s:{name}:{state|default('-')}:{u|hex|upper}", {tag: "t:{id}", member_prefix: "k:"}]}`)
	return mapOne(rules, catalog.Table(shop("t")), nil, row{"name": "\xff\"<\x00"}).Invalidations[0]
}

func TestStoredFormKeepsEverything(t *testing.T) {
	want := sample(t)
	stored, err := json.Marshal(want)
	must(t, err)
	var got Invalidation
	must(t, json.Unmarshal(stored, &got))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s was read as %+v", stored, got)
	}
	for _, unknown := range []string{`{"rule":"r","more":1}`, `{"ops":[{"form":"x","key":"k"}]}`, `{"sweeps":[{"form":"unlink","key":[{"shape":"x"}]}]}`} {
		if json.Unmarshal([]byte(unknown), &got) == nil {
			t.Errorf("%s was read", unknown)
		}
	}
}

func TestMergeUndoesSplit(t *testing.T) {
	whole := sample(t)
	pieces := whole.Split(1<<20, 1)
	merged := Merge(slices.Concat(pieces, pieces))
	if len(pieces) != whole.Len() || len(merged) != 1 || !slices.Equal(slices.Sorted(merged[0].Commands()), slices.Sorted(whole.Commands())) {
		t.Errorf("%d pieces were merged into %+v", len(pieces), merged)
	}
}
