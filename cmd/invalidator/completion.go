package main

import "fmt"

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// Each script runs the program with the line so far in COMP_LINE, which kongplete
// answers. Where it has nothing to offer, the shell completes file names.
var completionScripts = map[string]string{
	"bash": "complete -o default -C invalidator invalidator\n",
	"zsh": `#compdef invalidator
_invalidator() {
	compadd -- ${(f)"$(COMP_LINE="${words[1,CURRENT]}" invalidator)"} || _files
}
if [[ $funcstack[1] == _invalidator ]]; then _invalidator; else compdef _invalidator invalidator; fi
`,
	"fish": `function __invalidator_complete
	COMP_LINE=(commandline --current-process --cut-at-cursor) invalidator | string match --regex '.+'
	or __fish_complete_path (commandline --current-token)
end
complete --command invalidator --no-files --arguments '(__invalidator_complete)'
`,
}

func (c *completionCommand) Run() error {
	_, err := fmt.Print(completionScripts[c.Shell])
	return err
}
