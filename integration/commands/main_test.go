// Package commands tests the operator's commands through the real binary.
package commands

import (
	"encoding/json"
	"strings"
	"testing"

	"invalidator/integration/rig"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

func TestMain(m *testing.M) { rig.Main(m) }

// TestCommands shares a server of each flavor. What does not depend on the flavor runs on the first only.
func TestCommands(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name       string
		everywhere bool
		run        func(session)
	}{
		{"init", true, testInit},
		{"Sakila", true, testSakila},
		{"go-zero", true, testGoZero},
		{"WordPress", false, testWordPress},
		{"check grants", true, testCheckGrants},
		{"check rules", false, testCheckRules},
		{"check without reading Redis", false, testCheckWithoutReadingRedis},
		{"explain", false, testExplain},
		{"explain finds rows", true, testExplainFindsRows},
		{"status", true, testStatus},
		{"status of failures", false, testStatusOfFailures},
		{"verify", false, testVerify},
		{"verify under writes", false, testVerifyUnderWrites},
		{"sweep", false, testSweep},
	}
	for i, flavor := range serverstest.Flavors(t) {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			mysql := serverstest.MySQL(t, flavor)
			for _, test := range tests {
				if test.everywhere || i == 0 {
					t.Run(test.name, func(t *testing.T) { test.run(newSession(t, mysql)) })
				}
			}
		})
	}
}

type session struct {
	*rig.Rig
	t *testing.T
}

func newSession(t *testing.T, mysql *servers.MySQL) session {
	s := session{rig.On(t, mysql, serverstest.Redis(t)), t}
	s.Reset()
	s.Env = []string{"INVALIDATOR_DELAY=" + rig.Delay.String()}
	return s
}

// run splits the command at blanks, and returns its standard output. It looks for
// each text there and in standard error; one that starts with ! must be absent.
func (s session) run(command string, exitCode int, texts ...string) string {
	s.t.Helper()
	stdout, stderr, code := s.RunCommand(strings.Fields(command)...)
	all := stdout + stderr
	if code != exitCode || strings.Contains(all, "\x1b") {
		s.t.Fatalf("%s: exit code %d, want %d and no escape character:\n%.4000s", command, code, exitCode, all)
	}
	for _, text := range texts {
		if bare, absent := strings.CutPrefix(text, "!"); strings.Contains(all, bare) == absent {
			s.t.Errorf("%s: want %q in:\n%.4000s", command, text, all)
		}
	}
	return stdout
}

func runJSON[T any](s session, command string, exitCode int) (report T) {
	s.t.Helper()
	s.must(json.Unmarshal([]byte(s.run(command+" --json", exitCode)), &report))
	return report
}

func (s session) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s session) set(key, value string) {
	s.t.Helper()
	s.must(s.Redis.Client.Set(s.t.Context(), key, value, 0).Err())
}
