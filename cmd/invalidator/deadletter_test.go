package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"

	"invalidator/deadletter"
	"invalidator/internal/servers/serverstest"
	"invalidator/internal/state"
	"invalidator/retry"
	"invalidator/retry/retrytest"
)

func TestDeadletterCommands(t *testing.T) {
	m, c := serverstest.MySQL(t, serverstest.Flavors(t)[0]), retrytest.NewCache(t)
	// expect runs a command, and looks for the texts in its output and its error.
	expect := func(command string, fails bool, texts ...string) string {
		t.Helper()
		file, err := os.Create(filepath.Join(t.TempDir(), "out"))
		serverstest.Must(t, err)
		defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
		defer file.Close()
		os.Stdout = file
		failure := execute(append(strings.Fields("deadletter "+command), "--mysql", m.URL(), "--redis", c.Flag, "--delay", "1ms"))
		printed, err := os.ReadFile(file.Name())
		serverstest.Must(t, err)
		out := string(printed)
		if failure != nil {
			out += failure.Error()
		}
		if (failure != nil) != fails || strings.Contains(out, "private") || strings.ContainsAny(out, "\x1b\u009b\x7f") {
			t.Errorf("%s: got %q and %v", command, printed, failure)
		}
		for _, text := range texts {
			if !strings.Contains(out, text) {
				t.Errorf("%s: got %q, want %q in it", command, out, text)
			}
		}
		return out
	}
	expect("list --json", false, "[]\n")
	expect("replay --all", false, "0 resolved")

	const oddKey = "k\x1b[2J\u009b\x7f"
	odd, secret := c.Stale(oddKey), c.Stale("x-private")
	odd.LastError = "refused \x1b[2J"
	secret.Work.Rule, secret.Work.Secret = "session", true
	odd.Dead, secret.Dead = true, true
	letters := retry.Pack([]retry.Task{odd, secret})
	serverstest.Must(t, state.Migrate(t.Context(), m.DB))
	serverstest.Must(t, deadletter.NewTable(m.DB, "default", zap.NewNop()).Add(t.Context(), letters))
	oddID, secretID := letters[0].ID, letters[1].ID

	expect("list", false, "LAST ERROR", oddID, `UNLINK "k\x1b[2J\u009b\x7f"`, `refused \x1b[2J`, "UNLINK <secret>")
	expect("list --json", false, oddID, `"secret":true`)
	var listed []struct{ Keys []string }
	serverstest.Must(t, json.Unmarshal([]byte(expect("list --json --rule product", false)), &listed))
	if len(listed) != 1 || listed[0].Keys[0] != oddKey {
		t.Errorf("got %q", listed)
	}
	expect("show "+secretID, false, "binlog.000001:4", "UNLINK <secret>")
	expect("show --json "+secretID, false, `"count": 1`)
	expect("show missing", true, "no dead letter")

	expect("drop", true, "--all")
	expect("drop --older-than=-1h", true, "negative")
	expect("replay missing", true, "no dead letter")
	expect("replay --all", true, "1 resolved, 1 still failing", "NOPERM")
	expect("replay --json "+oddID, false, `"resolved": 0`)
	expect("drop --error noperm", false, "1 dropped")
	expect("list --json", false, "[]\n")
	if c.Holds(oddKey) != 0 || c.Holds("x-private") != 1 {
		t.Error("replay left a key, or drop deleted one")
	}
}
