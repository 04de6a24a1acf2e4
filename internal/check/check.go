// Package check looks for what would stop the daemon, or silently leave keys
// stale. It writes nothing.
package check

import (
	"context"
	"fmt"
	"strings"

	"invalidator/canal"
	"invalidator/canal/schema"
	"invalidator/internal/cache"
	"invalidator/internal/mysqlconn"
	"invalidator/internal/refusal"
	"invalidator/internal/rulefile"
	"invalidator/internal/state"
)

// Level says how bad a finding is.
type Level string

// An Error stops the daemon or loses changes for certain. A Warning may.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Error   Level = "error"
)

// Finding is one thing that was looked at.
type Finding struct {
	Level   Level  `json:"level"`
	Topic   string `json:"topic"`
	Message string `json:"message"`
	// Fix is empty if all is well, or if Message ends with it.
	Fix string `json:"fix,omitempty"`
}

// Config is what the daemon would run with.
type Config struct {
	RulesFile     string
	Name          string
	Source, State *mysqlconn.Server
	Replicas      []*mysqlconn.Server
	// Caches may be nil.
	Caches   *cache.Set
	Progress func(text string)
}

type checker struct {
	Config
	findings []Finding
}

// Run makes every check that the failure of another leaves possible.
func Run(ctx context.Context, config Config) []Finding {
	c := &checker{Config: config}
	parsed, err := rulefile.Read(c.RulesFile)
	c.refuseRules(err)
	reachable := c.checkCaches(ctx)
	if c.failed("server", c.Source.Connect(ctx)) {
		return c.findings
	}
	checkpoint := c.checkState(ctx)
	c.checkSource(ctx, parsed, checkpoint)
	if parsed == nil {
		return c.findings
	}
	c.Progress("reading the tables")
	catalog, err := schema.Load(ctx, c.Source.DB, parsed)
	if c.failed("server", err) {
		return c.findings
	}
	var names, accepted []string
	if c.Caches != nil {
		names = c.Caches.Names()
	}
	if checkpoint != nil {
		accepted = checkpoint.Accepted
	}
	rules, err := rulefile.Bind(ctx, parsed, c.Source.DB, catalog, names, accepted)
	if err != nil {
		c.refuseRules(err)
		return c.findings
	}
	c.ok("rules", "%s is valid (rules: %d, tables: %d)", c.RulesFile, len(rules.Names()), len(canal.Watched(catalog, rules)))
	c.checkRules(ctx, rules, catalog)
	if len(reachable) > 0 {
		c.checkKeys(ctx, rules, catalog, reachable)
	}
	return c.findings
}

// checkState returns the stored checkpoint, if there is one and it can be read.
func (c *checker) checkState(ctx context.Context) *state.Checkpoint {
	status, err := state.NewStore(c.State, c.Name).Status(ctx)
	if c.failed("state", err) {
		return nil
	}
	// Preparing a statement checks its grants and runs nothing. Any complaint
	// but a denial, such as a missing table, comes after that check.
	for _, statement := range []string{
		"CREATE TABLE invalidator.checkpoints (saves INT)", "INSERT INTO invalidator.checkpoints (saves) VALUES (0)",
		"UPDATE invalidator.checkpoints SET saves = 0", "DELETE FROM invalidator.attachments",
	} {
		prepared, err := c.State.PrepareContext(ctx, statement)
		if err == nil {
			prepared.Close()
		} else if err := c.State.NeedsGrant(err, state.Grant); refusal.Is(err) {
			c.failed("state", err)
			return status.Checkpoint
		}
	}
	settings, err := variables(ctx, c.State, "read_only", "super_read_only")
	const fix = "give --state a server that takes writes"
	switch {
	case c.failed("state", err):
	case settings["super_read_only"] == "ON":
		c.add(Error, "state", fix, "MySQL at %s has super_read_only on, so no checkpoint can be stored", c.State)
	case settings["read_only"] != "OFF":
		c.add(Warning, "state", fix, "MySQL at %s has read_only on, so only an administrator's account can store a checkpoint", c.State)
	default:
		c.ok("state", "the account may keep its state on %s", c.State)
	}
	return status.Checkpoint
}

func (c *checker) add(level Level, topic, fix, format string, args ...any) {
	c.findings = append(c.findings, Finding{level, topic, fmt.Sprintf(format, args...), fix})
}

func (c *checker) ok(topic, format string, args ...any) { c.add(OK, topic, "", format, args...) }

// failed records an error, if there is one. A refusal's text ends with its fix.
func (c *checker) failed(topic string, err error) bool {
	switch {
	case err == nil:
		return false
	case refusal.Is(err):
		c.add(Error, topic, "", "%v", err)
	default:
		c.add(Error, topic, "make sure that the server is up, and that the address and the account are right", "%v", err)
	}
	return true
}

// refuseRules makes a finding of each line of err, which may be nil.
func (c *checker) refuseRules(err error) {
	if !refusal.Is(err) {
		c.failed("rules", err)
		return
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		c.add(Error, "rules", "", "%s", line)
	}
}
