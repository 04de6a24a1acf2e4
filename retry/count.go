package retry

import "context"

// Count asks the brokers for the backlog, for a process that does not Run.
func (k *Kafka) Count(ctx context.Context) (Backlog, error) { return k.lag(ctx) }
