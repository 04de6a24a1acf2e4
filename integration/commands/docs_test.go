package commands

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"go.yaml.in/yaml/v3"

	"invalidator/integration/rig"
)

// TestRecipes holds the page to the rules that its cases run.
func TestRecipes(t *testing.T) {
	shown := rulesIn(t, "docs/recipes.md", "(?s)```yaml\n(.*?)```", "%s")
	tested := rulesIn(t, "integration/cases/recipes.txt", `(?m)^rule (.*)$`, "[%s]")
	if len(shown) == 0 || !slices.Equal(shown, tested) {
		t.Errorf("the page has the rules\n%q\nand the cases have\n%q", shown, tested)
	}
}

// rulesIn prints each rule in one form, however it was laid out. format makes a list of a match.
func rulesIn(t *testing.T, file, pattern, format string) (rules []string) {
	text, err := os.ReadFile(filepath.Join(rig.Root(t), file))
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
		var list []map[string]any
		if err := yaml.Unmarshal(fmt.Appendf(nil, format, match[1]), &list); err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		for _, rule := range list {
			rules = append(rules, fmt.Sprint(rule))
		}
	}
	return rules
}
