package main

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/term"
)

// progressLine is a line on standard error that is written over, if that is a terminal.
type progressLine struct{ shown time.Time }

func (p *progressLine) show(text string) {
	if time.Since(p.shown) > 100*time.Millisecond && term.IsTerminal(int(os.Stderr.Fd())) {
		fmt.Fprint(os.Stderr, "\r\x1b[K", text)
		p.shown = time.Now()
	}
}

func (p *progressLine) clear() {
	if !p.shown.IsZero() {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}
