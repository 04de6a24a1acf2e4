package main

import (
	"os"
	"os/exec"
	"testing"
)

func TestCompletion(t *testing.T) {
	if os.Getenv("COMP_LINE") != "" { // in the child, since completing ends the process
		t.Fatal("execute returned: ", execute(nil))
	}
	for line, want := range map[string]string{
		"invalidator deadl":                   "deadletter\n",
		"invalidator deadletter replay --old": "--older-than\n",
		"invalidator run --log-format j":      "json\n",
		"invalidator run --rules ":            "", // left to the shell
	} {
		child := exec.Command(os.Args[0], "-test.run=^TestCompletion$")
		child.Env = append(os.Environ(), "COMP_LINE="+line, "GORACE=atexit_sleep_ms=0")
		if got, err := child.Output(); err != nil || string(got) != want {
			t.Errorf("%q completes to %q (%v), want %q", line, got, err, want)
		}
	}
}
