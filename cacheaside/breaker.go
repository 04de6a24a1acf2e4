package cacheaside

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/sony/gobreaker/v2"
)

const (
	breakerFailures = 5
	breakerPause    = time.Second
)

// breaker stops the calls to one server, but for a probe now and then, while
// they keep failing.
type breaker = gobreaker.TwoStepCircuitBreaker[struct{}]

func newBreaker() *breaker {
	return gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     breakerPause,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= breakerFailures },
		IsSuccessful: func(err error) bool {
			if err == nil {
				return true
			}
			// A refusal, as of one key's type, comes at once and is no outage.
			_, refused := errors.AsType[redis.Error](err)
			return refused
		},
	})
}

// breakers gives each master of a cluster a breaker of its own, so that losing
// one does not send the reads of all the others to the source.
type breakers struct {
	cluster *redis.ClusterClient // nil for a single server
	// noWait is already cancelled, which keeps go-redis to the slots that it knows.
	noWait context.Context
	// common is for a single server, and for slots whose master is not known.
	common   *breaker
	byMaster sync.Map
}

func newBreakers(client redis.UniversalClient) *breakers {
	noWait, cancel := context.WithCancel(context.Background())
	cancel()
	cluster, _ := client.(*redis.ClusterClient)
	return &breakers{cluster: cluster, noWait: noWait, common: newBreaker()}
}

func (b *breakers) of(key string) *breaker {
	if b.cluster == nil {
		return b.common
	}
	master, err := b.cluster.MasterForKey(b.noWait, key)
	if err != nil {
		return b.common
	}
	addr := master.Options().Addr
	own, ok := b.byMaster.Load(addr)
	if !ok {
		own, _ = b.byMaster.LoadOrStore(addr, newBreaker())
	}
	return own.(*breaker)
}
