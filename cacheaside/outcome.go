package cacheaside

import (
	"bytes"
	"time"

	"invalidator/cacheaside/entry"
)

// state is how far a read of one key has come.
type state int

const (
	unavailable state = iota // Redis cannot serve the key; err says why
	absent                   // the key holds nothing that can be used
	leased                   // entry is the lease of a reader that is loading it
	cached                   // entry is an answer that was in Redis
	uncached                 // entry is an answer for the waiting reads alone
	failed                   // err is the answer
)

// outcome is the latest that a read knows of one key.
type outcome struct {
	state state
	entry entry.Entry
	err   error
}

// outcomes holds an outcome for each key of a read.
type outcomes map[string]outcome

// observe classifies the content of a key. Another client's value counts as
// absent, since nothing says that it is fresh or in the loader's encoding.
func observe(stored []byte) outcome {
	e, err := entry.Decode(stored)
	switch {
	case err != nil:
		return outcome{state: absent}
	case e.Kind == entry.Lease:
		return outcome{state: leased, entry: e}
	}
	return outcome{state: cached, entry: e}
}

func (o outcome) settled() bool {
	return o.state == cached || o.state == uncached || o.state == failed
}

// dueBy reports whether o is a cached value that needs a refresh by t.
func (o outcome) dueBy(t time.Time) bool {
	return o.state == cached && o.entry.Kind == entry.Value && !t.Before(o.entry.FreshUntil)
}

// clone gives o a payload that its receiver may change.
func (o outcome) clone() outcome {
	o.entry.Payload = bytes.Clone(o.entry.Payload)
	return o
}

func (found outcomes) dueBy(t time.Time) outcomes {
	due := outcomes{}
	for key, o := range found {
		if o.dueBy(t) {
			due[key] = o
		}
	}
	return due
}
