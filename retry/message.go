package retry

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"invalidator/mapping"
)

const messageVersion = 1

// message is a stored format: later releases must read what this one writes.
type message struct {
	Version    int                   `json:"version"`
	ID         string                `json:"id,omitempty"`
	Origin     string                `json:"origin,omitempty"`
	ChangedAt  time.Time             `json:"changed_at,omitzero"`
	Attempts   uint16                `json:"attempts,omitempty"`
	TriedAt    time.Time             `json:"tried_at,omitzero"`
	Due        time.Time             `json:"due_at,omitzero"`
	LastError  string                `json:"last_error,omitempty"`
	Work       *mapping.Invalidation `json:"work,omitempty"`
	Unreadable []byte                `json:"unreadable,omitempty"`
}

// Encode returns the task as versioned JSON.
func (t Task) Encode() ([]byte, error) {
	m := message{
		Version: messageVersion, ID: t.ID, Origin: t.Origin, ChangedAt: t.ChangedAt.UTC(),
		Attempts: uint16(min(t.Attempts, 1<<16-1)), TriedAt: t.TriedAt.UTC(), Due: t.Due.UTC(),
		LastError: t.LastError, Unreadable: t.Unreadable,
	}
	if t.Unreadable == nil {
		m.Work = &t.Work
	}
	return json.Marshal(m)
}

// Decode reads what Encode writes. Anything else yields a task that holds the
// data as Unreadable, and the reason as LastError.
func Decode(data []byte) Task {
	now := time.Now()
	task := Task{ChangedAt: now}
	m, err := decodeMessage(data)
	if err != nil {
		task.Unreadable = append([]byte{}, data...)
		task.LastError = errorText("unreadable message: " + err.Error())
		return task
	}
	task.Work, task.ID, task.Origin, task.Attempts = *m.Work, m.ID, m.Origin, int(m.Attempts)
	task.LastError = errorText(m.LastError)
	if !validID.MatchString(task.ID) {
		task.ID = newID(now, rand.Text())
	}
	// A writer's wrong clock must not put work off for good.
	if m.ChangedAt.Unix() > 0 && m.ChangedAt.Before(now) {
		task.ChangedAt = m.ChangedAt
	}
	if m.Due.Before(now.Add(2 * maxBackoff)) {
		task.TriedAt, task.Due = m.TriedAt, m.Due
	}
	return task
}

func decodeMessage(data []byte) (m message, err error) {
	err = json.Unmarshal(data, &m)
	switch {
	case m.Version > messageVersion:
		return m, fmt.Errorf("it has version %d; replay it with a newer release", m.Version)
	case err != nil:
		return m, err
	case m.Version != messageVersion:
		return m, errors.New("it has no version")
	case m.Work == nil || m.Work.Len() == 0:
		return m, errors.New("it holds no work")
	}
	return m, nil
}

// Secret reports whether people must not see the task's keys.
func (t Task) Secret() bool {
	return t.Work.Secret || bytes.Contains(t.Unreadable, []byte(`"secret"`))
}
