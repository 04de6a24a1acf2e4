package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"invalidator/integration/casefile"
	"invalidator/integration/rig"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

// TestCases runs the case files, as subtests named SERVER/FILE/CASE.
func TestCases(t *testing.T) {
	files := readCaseFiles(t, "cases")
	for _, folder := range filepath.SplitList(os.Getenv("INVALIDATOR_TEST_CASES")) {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(rig.Root(t), folder)
		}
		files = append(files, readCaseFiles(t, folder)...)
	}
	for _, flavor := range serverstest.Flavors(t) {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			shared := serverstest.MySQL(t, flavor)
			for _, file := range files {
				t.Run(file.name, func(t *testing.T) {
					for _, c := range file.cases {
						if c.RunsOn(flavor) {
							t.Run(c.Name, func(t *testing.T) { runCase(t, shared, c) })
						}
					}
				})
			}
		})
	}
}

type caseFile struct {
	name  string
	cases []casefile.Case
}

func readCaseFiles(t *testing.T, folder string) []caseFile {
	paths, err := filepath.Glob(filepath.Join(folder, "*.txt"))
	if len(paths) == 0 {
		t.Fatalf("found no case files in %s (error: %v)", folder, err)
	}
	var files []caseFile
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		cases, err := casefile.Parse(path, string(text))
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, caseFile{strings.TrimSuffix(filepath.Base(path), ".txt"), cases})
	}
	return files
}

// serverWide matches statements whose effect would outlast a reset.
var serverWide = regexp.MustCompile(`(?i)\b(global|persist|persist_only|install|create\s+(user|role))\b`)

func runCase(t *testing.T, mysql *servers.MySQL, c casefile.Case) {
	if slices.ContainsFunc(c.Steps, func(s casefile.Step) bool { return s.Verb == casefile.SQL && serverWide.MatchString(s.Text) }) {
		mysql = serverstest.MySQL(t, mysql.Flavor)
	}
	run := caseRun{t: t, rig: rig.On(t, mysql, serverstest.Redis(t)), toCache: c.CheckedKeys()}
	run.rig.Reset()
	origin := c.Origin
	defer func() {
		if t.Failed() {
			t.Log("failed at", origin)
		}
	}()
	for _, step := range c.Steps {
		origin = step.Origin
		run.do(step)
	}
}

// caseRun is the state of a case between its steps.
type caseRun struct {
	t       *testing.T
	rig     *rig.Rig
	daemon  *rig.Daemon // nil unless one should be running
	rules   string
	toCache []string // emptied by the first start
}

func (c *caseRun) do(step casefile.Step) {
	switch step.Verb {
	case casefile.Rule:
		c.rules += "  - " + step.Text + "\n"
	case casefile.SQL:
		c.rig.SQL(step.Text)
	case casefile.Start:
		c.start()
	case casefile.Stop:
		c.daemon.Stop()
		c.daemon = nil
	case casefile.Kill:
		c.kill()
	case casefile.Cache:
		c.rig.Cache(step.Words...)
	case casefile.Settle:
		c.settle()
	case casefile.Gone:
		c.rig.Gone(step.Words...)
	case casefile.Kept:
		c.settle()
		c.rig.Kept(step.Words...)
	case casefile.Redis:
		c.redis(step.Words, step.Reply)
	case casefile.Refused:
		c.refused(step.Words)
	}
}

func (c *caseRun) start() {
	for _, key := range c.toCache {
		// NX spares a hash or set that a redis step has made.
		if err := c.rig.Redis.Client.SetNX(c.t.Context(), key, "cached", 0).Err(); err != nil {
			c.t.Fatal(err)
		}
	}
	c.toCache = nil
	c.rig.Rules("rules:\n" + c.rules)
	c.daemon = c.rig.Start()
}

func (c *caseRun) kill() {
	if !c.daemon.Running() {
		c.t.Fatal("the daemon had already exited")
	}
	c.daemon.Kill()
	c.daemon = nil
}

func (c *caseRun) settle() {
	if c.daemon != nil {
		c.daemon.Settle()
	}
}

func (c *caseRun) redis(words []string, want string) {
	if want != "" {
		c.settle()
	}
	args := make([]any, len(words))
	for i, word := range words {
		args[i] = word
	}
	reply, err := c.rig.Redis.Client.Do(c.t.Context(), args...).Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		c.t.Fatalf("%q: %v", words, err)
	}
	if got := fmt.Sprint(reply); want != "" && got != want {
		c.t.Fatalf("%q returned %s; want %s", words, got, want)
	}
}

func (c *caseRun) refused(words []string) {
	c.rig.Rules("rules:\n" + c.rules)
	daemon := c.rig.Launch()
	serverstest.Eventually(c.t, c.rig.Timeout, "run to exit", func() bool {
		if _, err := daemon.Get("/readyz"); err == nil {
			c.t.Fatal("run accepted the rules")
		}
		return !daemon.Running()
	})
	if code := daemon.Wait(); code <= 0 {
		c.t.Fatalf("run ended with exit code %d; want a failure", code)
	}
	// The folder is named after the case, so it could supply the words.
	message := strings.ReplaceAll(daemon.Output(), filepath.Dir(c.rig.RulesFile), "")
	for _, word := range words {
		if !strings.Contains(message, word) {
			c.t.Errorf("the refusal does not mention %q", word)
		}
	}
}
