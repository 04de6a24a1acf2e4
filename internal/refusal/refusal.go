// Package refusal marks the errors that waiting cannot mend, such as a wrong
// password. Their text names the cause and the fix.
package refusal

import "errors"

type marked struct{ error }

func (m marked) Unwrap() error { return m.error }

// Of marks an error as a refusal.
func Of(err error) error { return marked{err} }

// Is reports whether err is a refusal, or wraps one.
func Is(err error) bool { return errors.As(err, new(marked)) }
