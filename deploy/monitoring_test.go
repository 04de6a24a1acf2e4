package deploy_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"invalidator/internal/servers"
)

var (
	// A metric is defined by its whole name, or by a helper that adds the prefix.
	definition = regexp.MustCompile(`(?:"invalidator_|\b(?:gauge|counter)\("(?:invalidator_)?)(\w+)"`)
	mention    = regexp.MustCompile(`\binvalidator_(\w+?)(?:_bucket|_sum|_count)?\b`)
	tableRow   = regexp.MustCompile("(?m)^\\| `invalidator_(\\w+)`")
	alertName  = regexp.MustCompile(`alert: (\w+)`)
)

func TestOnlyDefinedMetricsAreUsed(t *testing.T) {
	defined := definedMetrics(t)
	for _, path := range []string{"alerts.yaml", "alerts_test.yaml", "dashboard.json", "../docs/metrics.md"} {
		for name := range captures(t, mention, read(t, path)) {
			if !defined[name] {
				t.Errorf("%s uses invalidator_%s, which the daemon does not define", path, name)
			}
		}
	}
}

func TestEveryMetricIsDocumented(t *testing.T) {
	documented := captures(t, tableRow, read(t, "../docs/metrics.md"))
	for name := range definedMetrics(t) {
		if !documented[name] {
			t.Errorf("docs/metrics.md has no row for invalidator_%s", name)
		}
	}
}

func TestEveryAlertIsTestedAndDocumented(t *testing.T) {
	for name := range captures(t, alertName, read(t, "alerts.yaml")) {
		for _, path := range []string{"alerts_test.yaml", "../docs/metrics.md"} {
			if !strings.Contains(read(t, path), name) {
				t.Errorf("%s lacks %s", path, name)
			}
		}
	}
}

func TestAlertsFire(t *testing.T) {
	promtool(t, "test", "rules", "alerts_test.yaml")
}

func TestDashboardQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(read(t, "dashboard.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard has %d panels: %v", len(dashboard.Panels), err)
	}
	rules := []byte("groups:\n- name: dashboard\n  rules:\n")
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			query := strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")
			rules = fmt.Appendf(rules, "  - {record: panel%d_query%d, expr: %q}\n", i+1, j+1, query)
		}
	}
	path := filepath.Join(t.TempDir(), "queries.yaml")
	if err := os.WriteFile(path, rules, 0o600); err != nil {
		t.Fatal(err)
	}
	promtool(t, "check", "rules", path)
}

// definedMetrics reads the source, since no one scrape shows them all: some
// series exist only while something is wrong.
func definedMetrics(t *testing.T) map[string]bool {
	t.Helper()
	var sources strings.Builder
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			if source := read(t, path); strings.Contains(source, `client_golang/prometheus"`) {
				sources.WriteString(source)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return captures(t, definition, sources.String())
}

func captures(t *testing.T, pattern *regexp.Regexp, text string) map[string]bool {
	t.Helper()
	found := map[string]bool{}
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found[match[1]] = true
	}
	if len(found) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return found
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	cmd, err := servers.Promtool(args...)
	if errors.Is(err, servers.ErrUnavailable) && !servers.InCI() {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%s: %v\n%s", cmd, err, output)
	}
}
