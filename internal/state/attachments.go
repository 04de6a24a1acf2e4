package state

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"invalidator/canal"
)

// keptAttachments is how many of each kind outlive their checkpoint, for the
// sake of markers in old Redis snapshots.
const keptAttachments = 32

// AttachmentID is the SHA-256 of an attachment, in hex.
type AttachmentID string

// attachment is a part of a canal.Resume that is large and seldom changes.
type attachment interface {
	canal.Layouts | canal.Prepared
}

// shelf stores each attachment of one kind once.
type shelf[T attachment] struct {
	*Store
	kind string
	// stored is what the last checkpoint used, and using what the next one does.
	stored, using map[*T]AttachmentID
}

func newShelf[T attachment](store *Store, kind string) *shelf[T] {
	return &shelf[T]{Store: store, kind: kind, using: map[*T]AttachmentID{}}
}

func (s *shelf[T]) put(ctx context.Context, value *T) (AttachmentID, error) {
	if value == nil {
		return "", nil
	}
	for _, known := range []map[*T]AttachmentID{s.using, s.stored} {
		if id, ok := known[value]; ok {
			s.using[value] = id
			return id, nil
		}
	}
	var body bytes.Buffer
	compressor := gzip.NewWriter(&body)
	if err := errors.Join(json.NewEncoder(compressor).Encode(value), compressor.Close()); err != nil {
		return "", err
	}
	id := AttachmentID(fmt.Sprintf("%x", sha256.Sum256(body.Bytes())))
	// Raw bytes in a running statement can make other sessions' reads of PROCESSLIST fail.
	_, err := s.server.ExecContext(ctx, "INSERT IGNORE INTO invalidator.attachments VALUES (?, UNHEX(?), ?, UTC_TIMESTAMP(6), FROM_BASE64(?))",
		s.name, id, s.kind, base64.StdEncoding.EncodeToString(body.Bytes()))
	if err != nil {
		return "", fmt.Errorf("store the %s: %w", s.kind, err)
	}
	s.using[value] = id
	return id, nil
}

// prune is called once a checkpoint is saved, and deletes old attachments that it does not use.
func (s *shelf[T]) prune(ctx context.Context) error {
	args, grew := []any{s.name, s.kind, s.name, s.kind, keptAttachments, ""}, false
	for value, id := range s.using {
		args, grew = append(args, id), grew || s.stored[value] == ""
	}
	s.stored, s.using = s.using, map[*T]AttachmentID{}
	if !grew {
		return nil
	}
	_, err := s.server.ExecContext(ctx, `DELETE FROM invalidator.attachments WHERE name = ? AND kind = ?
		AND stored_at < (SELECT stored_at FROM (SELECT stored_at FROM invalidator.attachments
			WHERE name = ? AND kind = ? ORDER BY stored_at DESC LIMIT 1 OFFSET ?) AS oldest_kept)
		AND id NOT IN (UNHEX(?)`+strings.Repeat(", UNHEX(?)", len(s.stored))+")", args...)
	return err
}

// fetch returns nil for an attachment that is no longer there.
func fetch[T attachment](ctx context.Context, s *Store, id AttachmentID) (*T, error) {
	if id == "" {
		return nil, nil
	}
	var body []byte
	err := s.server.QueryRowContext(ctx, "SELECT body FROM invalidator.attachments WHERE name = ? AND id = UNHEX(?)", s.name, id).Scan(&body)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read an attachment of the checkpoint: %w", err)
	}
	value := new(T)
	text, err := gzip.NewReader(bytes.NewReader(body))
	if err == nil {
		err = json.NewDecoder(text).Decode(value)
	}
	if err != nil {
		return nil, s.unreadable(err)
	}
	return value, nil
}

// Resume fetches a place's attachments. A stream makes up for one that was
// pruned, by widening where it has to.
func (s *Store) Resume(ctx context.Context, place Place) (resume *canal.Resume, err error) {
	resume = &canal.Resume{Position: place.Position}
	if resume.Layouts, err = fetch[canal.Layouts](ctx, s, place.Layouts); err != nil {
		return nil, err
	}
	resume.Prepared, err = fetch[canal.Prepared](ctx, s, place.Prepared)
	return resume, err
}
