package rig

import (
	"fmt"
	"testing"
)

func TestSum(t *testing.T) {
	const page = `# HELP keys Keys sent.
keys{cache="eu",rule="a b"} 2
keys{cache="us",rule="c"} 1e+06
keys_total 5
`
	for _, c := range []struct {
		name   string
		labels []string
		want   float64
	}{
		{"keys", nil, 1000002},
		{"keys", []string{`rule="a b"`}, 2},
		{"keys", []string{`rule="c"`, `cache="eu"`}, 0},
		{"keys_total", nil, 5},
		{"key", nil, 0},
	} {
		if got, found := sum(page, c.name, c.labels...); got != c.want || found != (c.want != 0) {
			t.Errorf("sum(%s%v) = %v, %v; want %v", c.name, c.labels, got, found, c.want)
		}
	}
}

func TestSettled(t *testing.T) {
	for _, c := range []struct {
		file, offset, pending int
		want                  bool
	}{
		{2, 500, 0, true},
		{3, 4, 0, true},
		{2, 499, 0, false},
		{1, 900, 0, false},
		{2, 500, 1, false},
	} {
		page := fmt.Sprintf("invalidator_read_file %d\ninvalidator_read_offset %d\ninvalidator_pending %d\n", c.file, c.offset, c.pending)
		if err := settled(page, 2, 500); (err == nil) != c.want {
			t.Errorf("settled(%+v) = %v", c, err)
		}
	}
	if settled("invalidator_read_file 9\ninvalidator_read_offset 9\n", 2, 500) == nil {
		t.Error("a page without invalidator_pending counts as settled")
	}
}
