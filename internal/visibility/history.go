package visibility

import (
	"time"

	"invalidator/canal"
)

// maxAwaited bounds the marks remembered for a server that is behind. Past it they are thinned.
const maxAwaited = 1024

// history is what one server was seen to show, and when.
type history struct {
	latest canal.Frontier
	// recent holds the sightings after settled, which is the last one that asOf returned.
	recent  []sighting
	settled canal.Frontier

	// awaited are marks of the live stream that the server has yet to show, and shown the last that it has.
	awaited []awaited
	shown   canal.Point
}

type sighting struct {
	canal.Frontier
	at time.Time
}

type awaited struct {
	canal.Mark
	since time.Time
}

func (h *history) expect(mark canal.Mark, now time.Time) {
	if len(h.awaited) > 0 && h.awaited[0].Era != mark.Era {
		h.awaited = nil
	}
	if last := len(h.awaited) - 1; mark.Point == h.shown || last >= 0 && h.awaited[last].Point == mark.Point {
		return
	}
	if len(h.awaited) == maxAwaited {
		for i := range maxAwaited / 2 {
			h.awaited[i] = h.awaited[2*i]
		}
		h.awaited = h.awaited[:maxAwaited/2]
	}
	h.awaited = append(h.awaited, awaited{mark, now})
}

// record notes a frontier. The awaited marks turn one that only counts
// transactions, or only has GTIDs, into one that has a point too.
func (h *history) record(frontier canal.Frontier, now time.Time) {
	for i := len(h.awaited) - 1; i >= 0; i-- {
		if mark := h.awaited[i].Mark; frontier.Covers(mark) || frontier.Count > 0 && mark.Count <= frontier.Count {
			h.shown, h.awaited = mark.Point, h.awaited[i+1:]
			break
		}
	}
	if h.shown.Era == frontier.Era && frontier.Before(h.shown) {
		frontier.Point = h.shown
	}
	h.latest, h.recent = frontier, append(h.recent, sighting{frontier, now})
}

// asOf returns the last frontier seen by then, and forgets earlier ones.
func (h *history) asOf(then time.Time) canal.Frontier {
	for len(h.recent) > 0 && !h.recent[0].at.After(then) {
		h.settled, h.recent = h.recent[0].Frontier, h.recent[1:]
	}
	return h.settled
}

func (h *history) lag(now time.Time) time.Duration {
	if len(h.awaited) == 0 {
		return 0
	}
	return now.Sub(h.awaited[0].since)
}
