package servers

import (
	"os/exec"
	"regexp"
)

// conda-forge's build of Prometheus leaves promtool out.
var promtoolRecipe = recipe{
	title:      "promtool",
	executable: "promtool",
	versions:   regexp.MustCompile(`promtool, version`),
	debian:     []string{"prometheus"},
}

// Promtool returns a command that runs Prometheus's checker, which is found or installed as a server is.
func Promtool(args ...string) (*exec.Cmd, error) {
	p, err := promtoolRecipe.find()
	if err != nil {
		return nil, err
	}
	return p.command(args...), nil
}
