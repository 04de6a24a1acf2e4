package cacheaside

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// evictAll is the message for changes whose keys are not known.
	evictAll = "*"

	pingInterval     = 250 * time.Millisecond
	resubscribePause = 500 * time.Millisecond
)

// listen applies the daemon's evictions to the in-process tier until the Cache
// or its client is closed. Messages are not replayed, so the tier is emptied
// and unused whenever there is no subscription.
func (c *Cache) listen(ctx context.Context) {
	defer c.local.items.StopAllGoroutines()
	for {
		err := c.subscribe(ctx)
		c.local.reset(0)
		if ctx.Err() != nil || errors.Is(err, redis.ErrClosed) {
			return
		}
		c.opts.OnError(fmt.Errorf("cacheaside: listen on %q: %w", c.opts.LocalChannel, err))
		if !sleep(ctx, resubscribePause) {
			return
		}
	}
}

// subscribe serves one subscription until it fails or goes silent. It reads the
// connection itself, because PubSub.Channel hides both reconnects and drops.
func (c *Cache) subscribe(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	sub := c.link.client.Subscribe(ctx, c.opts.LocalChannel)
	c.tasks.spawn(func() {
		// A failed ping or close shows as a failed receive.
		for sleep(ctx, pingInterval) {
			_ = sub.Ping(ctx, c.local.age().String())
		}
		_ = sub.Close()
	})

	silence := pingInterval + c.opts.RedisTimeout
	for {
		received, err := sub.ReceiveTimeout(ctx, silence)
		if err != nil {
			return err
		}
		switch received := received.(type) {
		case *redis.Subscription:
			// Also the only sign that go-redis has reconnected by itself.
			c.local.reset(c.local.age() + silence)
		case *redis.Pong:
			// Every message from before the ping was sent has been applied.
			if sent, err := time.ParseDuration(received.Payload); err == nil {
				c.local.trustUntil(sent + silence)
			}
		case *redis.Message:
			if received.Payload == evictAll {
				c.local.reset(time.Duration(c.local.trustedUntil.Load()))
			} else {
				c.local.evict(received.Payload)
			}
		}
	}
}
