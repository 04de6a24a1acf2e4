package integration

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	driver "github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"

	"invalidator/integration/casefile"
	"invalidator/integration/rig"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

// caseOptions allow LOAD DATA LOCAL, and rows that take several packets.
var caseOptions = []string{"--local-infile=1", "--max-allowed-packet=64M"}

// TestCases runs the case files, as subtests named SERVER/FILE/CASE.
func TestCases(t *testing.T) {
	t.Parallel()
	driver.RegisterReaderHandler("ids", func() io.Reader { return strings.NewReader("7\n8\n") })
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
			shared := serverstest.MySQL(t, flavor, caseOptions...)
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
		mysql = serverstest.MySQL(t, mysql.Flavor, caseOptions...)
	}
	live := newCaseRun(t, mysql, c, "live")
	live.rig.Reset()
	if !isStraight(c) {
		live.doAll(c.Steps)
		return
	}
	// A second daemon, with a Redis of its own, sleeps through the same statements.
	late := newCaseRun(t, mysql, c, "backlog")
	start := slices.IndexFunc(c.Steps, func(s casefile.Step) bool { return s.Verb == casefile.Start })
	live.doAll(c.Steps[:start])
	late.doAll(withoutSQL(c.Steps[:start+1]))
	late.daemon.Stop()
	live.doAll(c.Steps[start:])
	live.daemon.Stop()
	late.doAll(withoutSQL(c.Steps[start:]))
}

var straight = regexp.MustCompile(`^((sql|rule|redis) )*start (sql )+((gone|kept|reply) )+$`)

// isStraight reports whether a case starts once, then writes, then checks. The
// result cannot depend on when the daemon reads the writes.
func isStraight(c casefile.Case) bool {
	var verbs strings.Builder
	for _, step := range c.Steps {
		if step.Reply != "" {
			step.Verb = "reply"
		}
		verbs.WriteString(string(step.Verb) + " ")
	}
	return straight.MatchString(verbs.String())
}

func withoutSQL(steps []casefile.Step) []casefile.Step {
	return slices.DeleteFunc(slices.Clone(steps), func(s casefile.Step) bool { return s.Verb == casefile.SQL })
}

// caseRun is the state of a case between its steps.
type caseRun struct {
	t       *testing.T
	name    string // the daemon's --name
	rig     *rig.Rig
	daemon  *rig.Daemon // nil unless one should be running
	rules   string
	toCache []string // emptied by the first start
}

func newCaseRun(t *testing.T, mysql *servers.MySQL, c casefile.Case, name string) *caseRun {
	return &caseRun{t: t, name: name, rig: rig.On(t, mysql, serverstest.Redis(t)), toCache: c.CheckedKeys()}
}

func (c *caseRun) doAll(steps []casefile.Step) {
	var origin string
	defer func() {
		if c.t.Failed() {
			c.t.Logf("the %s run got as far as %s", c.name, origin)
		}
	}()
	for _, step := range steps {
		origin = step.Origin
		c.do(step)
	}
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
		c.rig.Rules("rules:\n" + c.rules)
		wantRefusal(c.t, c.rig, nil, step.Words...)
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
	c.daemon = c.rig.Start("--name", c.name, "--delay", "50ms")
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
