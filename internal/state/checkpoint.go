package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"time"

	"invalidator/canal"
	"invalidator/internal/mysqlconn"
	"invalidator/internal/refusal"
)

// Database is where the state is kept.
const Database = "invalidator"

// Checkpoint is what a leader leaves for the next. Behind Resume, every delete
// is done, stored for a retry, or among Debts.
type Checkpoint struct {
	Resume Place  `json:"resume"`
	Debts  []Debt `json:"debts,omitempty"`
	// Shards lists for each cache the IDs of the shards that hold no undone delete but those in Debts.
	Shards map[string][]string `json:"shards,omitempty"`
	// Accepted holds the fingerprints of the rules in force.
	Accepted []string `json:"accepted"`
	Work     Work     `json:"work"`
}

// Place is a canal.Resume in storage, where its bulky parts are attachments.
type Place struct {
	canal.Position
	Layouts  AttachmentID `json:"layouts,omitempty"`
	Prepared AttachmentID `json:"prepared,omitempty"`
}

// Debt is a stretch of the binlog whose deletes one cache is owed.
type Debt struct {
	Cache string `json:"cache"`
	// SecondOnly says that the first deletes were made.
	SecondOnly bool        `json:"second_only,omitempty"`
	From       Place       `json:"from"`
	Until      canal.Point `json:"until"`
	Since      time.Time   `json:"since"`
}

// Work is what the leader had in hand, for `status`.
type Work struct {
	// Oldest is the time of the oldest change that awaits its first delete.
	Oldest        time.Time `json:"oldest,omitzero"`
	SecondDeletes int       `json:"second_deletes,omitempty"`
	Sweeps        int       `json:"sweeps,omitempty"`
}

// Store is the state of one name.
type Store struct {
	server *mysqlconn.Server
	name   string
}

// NewStore does not connect.
func NewStore(server *mysqlconn.Server, name string) *Store { return &Store{server, name} }

// Status is the stored state at one moment.
type Status struct {
	// Leader names the process that holds the lease, or is empty.
	Leader string
	// Checkpoint is nil before the first start.
	Checkpoint *Checkpoint
}

// Status reads the state without changing it.
func (s *Store) Status(ctx context.Context) (Status, error) {
	var status Status
	if err := s.server.Connect(ctx); err != nil {
		return status, err
	}
	if version, err := storedVersion(ctx, s.server.DB); version == 0 {
		return status, s.server.NeedsGrant(err, Grant)
	}
	var leader sql.NullString
	var stored []byte
	err := s.server.QueryRowContext(ctx,
		"SELECT IF(IS_USED_LOCK(?) IS NULL, NULL, leader), checkpoint FROM invalidator.checkpoints WHERE name = ?",
		s.lockName(), s.name).Scan(&leader, &stored)
	switch {
	case isMissing(err):
		return status, nil
	case err != nil:
		return status, s.server.NeedsGrant(fmt.Errorf("read the checkpoint: %w", err), Grant)
	}
	status.Leader = leader.String
	if stored == nil {
		return status, nil
	}
	if err := json.Unmarshal(stored, &status.Checkpoint); err != nil {
		return status, s.unreadable(err)
	}
	return status, nil
}

// unreadable never passes for a missing checkpoint, which would skip to the present.
func (s *Store) unreadable(err error) error {
	return refusal.Of(fmt.Errorf("the checkpoint of %q cannot be read: %w; restore the state database, "+
		"or delete its row in invalidator.checkpoints and run `invalidator sweep`", s.name, err))
}
