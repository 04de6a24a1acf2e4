package servers

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// MasterName is the name under which a Sentinel knows its master.
const MasterName = "cache"

// Sentinel is a master and a replica watched by one sentinel, which fails the
// master over after two seconds of silence.
type Sentinel struct {
	Addr            string // the sentinel's
	Master, Replica *Redis
	watcher         *Redis
	client          *redis.SentinelClient
}

// StartSentinel returns once the replica is in sync and known to the sentinel.
func StartSentinel(dir string) (*Sentinel, error) {
	s := &Sentinel{}
	if err := s.start(dir); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *Sentinel) start(dir string) (err error) {
	if s.Master, err = StartRedis(dir); err != nil {
		return err
	}
	port := strconv.Itoa(portOf(s.Master.Addr))
	if s.Replica, err = StartRedis(dir, "--replicaof", "127.0.0.1", port); err != nil {
		return err
	}
	// The sentinel asks the master for its replicas at once, then only every ten seconds.
	if err := s.Replica.awaitSync(); err != nil {
		return err
	}
	config := fmt.Sprintf("sentinel monitor %[1]s 127.0.0.1 %[2]s 1\n"+
		"sentinel down-after-milliseconds %[1]s 2000\n"+
		"sentinel failover-timeout %[1]s 10000\n", MasterName, port)
	s.watcher, err = redisSetup{recipe: redisRecipe, freeAddr: FreeAddr, config: config}.start(dir, []string{"--sentinel"})
	if err != nil {
		return err
	}
	s.Addr = s.watcher.Addr
	s.client = redis.NewSentinelClient(&redis.Options{Addr: s.Addr})
	return poll(startTimeout, s.replicaEligible)
}

func (s *Sentinel) replicaEligible() error {
	replicas, err := s.client.Replicas(context.Background(), MasterName).Result()
	if err != nil {
		return err
	}
	if len(replicas) != 1 || replicas[0]["flags"] != "slave" || replicas[0]["master-link-status"] != "ok" {
		return fmt.Errorf("the sentinel has no healthy replica: %v", replicas)
	}
	return nil
}

// URL returns the sentinel's address as redis://host:port?master_name=NAME.
func (s *Sentinel) URL() string { return "redis://" + s.Addr + "?master_name=" + MasterName }

// Failover promotes the replica, whether or not the master is alive, and swaps
// Master and Replica once the sentinel has announced it. As in production, a
// live old master goes on taking writes for some seconds before it is demoted.
func (s *Sentinel) Failover() error {
	ctx := context.Background()
	promoted := strconv.Itoa(portOf(s.Replica.Addr))
	err := poll(startTimeout, func() error {
		master, err := s.client.Master(ctx, MasterName).Result()
		if err != nil || master["port"] == promoted {
			return err
		}
		// The sentinel may have begun by itself, and a second request must not undo that.
		if !strings.Contains(master["flags"], "failover_in_progress") {
			if err := s.client.Failover(ctx, MasterName).Err(); err != nil {
				return err
			}
		}
		return errors.New("still in progress")
	})
	if err != nil {
		return fmt.Errorf("fail over: %w", err)
	}
	s.Master, s.Replica = s.Replica, s.Master
	return nil
}

// Stop ends all three processes and closes their clients.
func (s *Sentinel) Stop() {
	if s.client != nil {
		s.client.Close()
	}
	discard(s.watcher, s.Replica, s.Master)
}
