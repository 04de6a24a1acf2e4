package deadletter

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"slices"

	"invalidator/retry"
)

// condition is a piece of a WHERE clause with its values.
type condition struct {
	text string
	args []any
}

func where(text string, args ...any) condition { return condition{text, args} }

func (c condition) and(other condition) condition {
	return condition{c.text + " AND " + other.text, slices.Concat(c.args, other.args)}
}

func (t *Table) withIDs(ids []string) condition {
	c := where("name = ? AND id IN "+tuples(1, len(ids)), t.name)
	for _, id := range ids {
		c.args = append(c.args, []byte(id))
	}
	return c
}

// selection is a set of rows, and the index that leads to them in order of ID.
type selection struct {
	index string
	condition
}

func withStatus(status Status) selection { return selection{"by_status", where("status = ?", status)} }

func (s selection) and(c condition) selection { return selection{s.index, s.condition.and(c)} }

// row is a letter before its work is loaded.
type row struct {
	Letter
	size int
}

// scan yields the selected rows a page at a time, oldest first. No query stays
// open between pages, so a slow reader holds nothing on the server.
func (t *Table) scan(ctx context.Context, s selection) iter.Seq2[[]row, error] {
	return func(yield func([]row, error) bool) {
		for after := ""; ; {
			page, err := t.readPage(ctx, s.and(where("name = ? AND id > ?", t.name, after)))
			if err != nil && !neverMade(err) {
				yield(nil, fmt.Errorf("read the retry table: %w", err))
			}
			if err != nil || len(page) == 0 {
				return
			}
			last := len(page) < pageRows
			after = page[len(page)-1].ID
			if !yield(page, nil) || last {
				return
			}
		}
	}
}

func (t *Table) readPage(ctx context.Context, s selection) (page []row, err error) {
	err = t.query(ctx, fmt.Sprintf(`SELECT id, status, origin, attempts, last_error, changed_at, tried_at, due_at, size
		FROM invalidator.retries FORCE INDEX (%s) WHERE %s ORDER BY id LIMIT %d`, s.index, s.text, pageRows), s.args,
		func(rows *sql.Rows) error {
			var r row
			err := rows.Scan(&r.ID, &r.Status, &r.Origin, &r.Attempts, &r.LastError, utc{&r.ChangedAt}, utc{&r.TriedAt}, utc{&r.Due}, &r.size)
			r.Dead = r.Status != Retrying
			page = append(page, r)
			return err
		})
	return page, err
}

// load yields the selected letters with their work, in pages of bounded size.
// It leaves out those that skip, which may be nil, picks by ID.
func (t *Table) load(ctx context.Context, s selection, skip func(id string) bool) iter.Seq2[[]Letter, error] {
	return func(yield func([]Letter, error) bool) {
		for page, err := range t.scan(ctx, s) {
			if err != nil {
				yield(nil, err)
				return
			}
			page = slices.DeleteFunc(page, func(r row) bool { return skip != nil && skip(r.ID) })
			for len(page) > 0 {
				count := 0
				for size := 0; count < len(page) && size < pageBytes; count++ {
					size += page[count].size
				}
				if letters, err := t.loadWork(ctx, page[:count]); !yield(letters, err) || err != nil {
					return
				}
				page = page[count:]
			}
		}
	}
}

// loadWork leaves out rows that have been deleted since they were read.
func (t *Table) loadWork(ctx context.Context, page []row) (letters []Letter, err error) {
	byID := make(map[string]Letter, len(page))
	for _, r := range page {
		byID[r.ID] = r.Letter
	}
	c := t.withIDs(rowIDs(page))
	err = t.query(ctx, "SELECT id, body FROM invalidator.retry_work WHERE "+c.text+" ORDER BY id", c.args, func(rows *sql.Rows) error {
		var id, body sql.RawBytes
		if err := rows.Scan(&id, &body); err != nil {
			return err
		}
		letter, stored := byID[string(id)], retry.Decode(body)
		letter.Work, letter.Unreadable = stored.Work, stored.Unreadable
		if stored.Unreadable != nil {
			letter.LastError = stored.LastError
		}
		letters = append(letters, letter)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the retry table: %w", err)
	}
	return letters, nil
}

func (t *Table) query(ctx context.Context, query string, args []any, each func(*sql.Rows) error) error {
	rows, err := t.db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func rowIDs(page []row) []string {
	list := make([]string, len(page))
	for i, r := range page {
		list[i] = r.ID
	}
	return list
}

func tasksOf(letters []Letter) []retry.Task {
	tasks := make([]retry.Task, len(letters))
	for i, letter := range letters {
		tasks[i] = letter.Task
	}
	return tasks
}
