package retry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"invalidator/internal/wait"

	"github.com/segmentio/kafka-go"
	"go.uber.org/zap"
)

// How often the group's lag is read.
const (
	idlePoll = time.Second
	busyPoll = 200 * time.Millisecond
)

// monitor keeps the backlog current, the topics in being, and outages known. It
// closes ready at the first contact, and fails only if that is refused.
func (k *Kafka) monitor(ctx context.Context, ready chan<- struct{}) error {
	for failing := false; ; {
		err := k.tally.Recount(func() (Backlog, error) { return k.Count(ctx) })
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			k.outage.Store(nil)
			if failing {
				k.log.Info("Kafka is back")
			}
			if ready != nil {
				close(ready)
				ready = nil
			}
		case ready != nil && remedy(err) != "":
			return fmt.Errorf("the connection to Kafka was refused: %w; %s", err, remedy(err))
		default:
			k.outage.Store(&outage{err, time.Now()})
			if !failing {
				k.log.Warn("cannot reach Kafka; the retry table stands in", zap.Error(err))
			}
		}
		failing = err != nil

		wait.For(ctx, busyPoll)
		if failing || k.Backlog().Tasks == 0 {
			select {
			case <-ctx.Done():
			case <-k.activity:
			case <-time.After(idlePoll - busyPoll):
			}
		}
	}
}

// remedy is empty for an error that waiting may mend.
func remedy(err error) string {
	code, _ := errors.AsType[kafka.Error](err)
	switch {
	case code == kafka.SASLAuthenticationFailed:
		return "check --kafka-user and --kafka-password"
	case code == kafka.UnsupportedSASLMechanism, code == kafka.IllegalSASLState:
		return "give --kafka-sasl a mechanism that the broker has enabled"
	case code == kafka.TopicAuthorizationFailed, code == kafka.GroupAuthorizationFailed:
		return "let the user create, read and write the topics, and read as the group, whose names start with invalidator."
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "give --kafka-ca, and use a host name that the certificate lists"
	}
	return ""
}
