// Package integration tests the daemon as its users run it: the real binary on real servers.
package integration

import (
	"testing"

	"invalidator/integration/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
