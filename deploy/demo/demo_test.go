package main

import (
	"errors"
	"os"
	"testing"

	"invalidator/integration/rig"
	"invalidator/internal/servers"
)

func TestMain(m *testing.M) { rig.Main(m) }

// The demo checks its own keys, so running it also holds rules.yaml to the shop.
func TestDemoRunsAndLeavesNothing(t *testing.T) {
	binary, scratch := rig.Binary(t), t.TempDir()
	t.Chdir(rig.Root(t))
	t.Setenv("TMPDIR", scratch)
	t.Setenv("INVALIDATOR_STATE", "a setting of the user's, which the demo must not pass on")

	err := run(t.Context(), binary, false)
	if errors.Is(err, servers.ErrUnavailable) && !servers.InCI() {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v: %v", left, err)
	}
}
