package rulefile

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"invalidator/internal/refusal"
	"invalidator/internal/servers/serverstest"
)

var must = serverstest.Must

func TestWatch(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "rules.yaml")
	write := func(name, text string) { must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	write("rules.yaml", "rules: []")
	live := &Live{Path: path}
	_, err := live.Read()
	must(t, err)
	write("rules.yaml", "before watching")

	polls, changes := make(chan time.Time), make(chan struct{}, 100)
	ctx, stop := context.WithCancel(t.Context())
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop()
	watcher.Go(func() { watch(ctx, path, live.firstRead, polls, func() { changes <- struct{}{} }) })
	expect := func(what string, want int) {
		t.Helper()
		for range 2 * quietPolls {
			polls <- time.Time{}
		}
		if len(changes) != want {
			t.Errorf("%s: %d changes, want %d", what, len(changes), want)
		}
		for len(changes) > 0 {
			<-changes
		}
	}
	expect("an edit since Read", 1)
	expect("no edit", 0)

	write("rules.yaml", "before watching")
	expect("the same text", 0)

	text := ""
	for range 4 * quietPolls {
		text += "more"
		write("rules.yaml", text)
		polls <- time.Time{}
	}
	expect("a slow write", 1)

	write("next", "renamed")
	must(t, os.Rename(filepath.Join(dir, "next"), path))
	expect("a rename", 1)

	must(t, os.Remove(path))
	expect("a removal", 1)

	must(t, os.Symlink("..data/rules.yaml", path))
	for _, version := range []string{"v1", "v2"} {
		must(t, os.Mkdir(filepath.Join(dir, version), 0o700))
		write(version+"/rules.yaml", version)
		must(t, os.Symlink(version, filepath.Join(dir, "..next")))
		must(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
		expect("a ConfigMap swap", 1)
	}
}

func TestReadRefuses(t *testing.T) {
	huge := filepath.Join(t.TempDir(), "rules.yaml")
	must(t, os.WriteFile(huge, []byte(`rules: [{table: a.b, filter: {name: f, value: "{id}", capacity: 1e9}}]`), 0o600))
	for _, path := range []string{huge, filepath.Join(t.TempDir(), "absent"), t.TempDir(), os.DevNull} {
		if _, err := Read(path); !refusal.Is(err) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
