package cache

import (
	"strings"
	"testing"
)

func FuzzParsers(f *testing.F) {
	f.Add("eu=redis://u:p@localhost:1/2?master_name=m&addr=localhost:2")
	f.Add("a 127.0.0.1:1@2 myself,master - 0 0 1 connected 0-99 200 [7->-b] [8-<-b]\nb ::1:3@4 master - 0 0 2 connected\n")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(text), "rediss") {
			t.Skip("TLS would open the files that it names")
		}
		if name, a, err := parseSpec(text); err == nil && (name == "" || len(a.seeds) == 0) {
			t.Errorf("accepted with name %q and seeds %q", name, a.seeds)
		}
		if st := parseNodes(text); st.id == "" && (st.slots != 0 || st.exportsTo != nil) {
			t.Errorf("found slots without a node: %+v", st)
		}
	})
}
