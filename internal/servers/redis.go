package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

var (
	redisRecipe = recipe{
		title:      "Redis 6.2 or later",
		executable: "redis-server",
		versions:   regexp.MustCompile(`Redis server v=(6\.2|[7-9]|\d\d)\.`),
		conda:      "redis-server",
		debian:     []string{"redis-server", "redis-tools"},
	}
	valkeyRecipe = recipe{
		title:      "Valkey",
		executable: "valkey-server",
		versions:   regexp.MustCompile(`[Ss]erver v=`),
		conda:      "valkey-server",
		debian:     []string{"valkey-server", "valkey-tools"},
	}
)

// Redis is a running Redis or Valkey server. It saves nothing by itself; after
// a SAVE, Start loads that snapshot from Dir.
type Redis struct {
	Addr string
	Dir  string
	// Client connects as the default user. It stays usable across Stop and Start.
	Client *redis.Client
	server
}

// StartRedis starts an empty server. extraArgs are options such as "--maxmemory", "10mb".
func StartRedis(dir string, extraArgs ...string) (*Redis, error) {
	return redisSetup{recipe: redisRecipe, freeAddr: FreeAddr}.start(dir, extraArgs)
}

// StartValkey is StartRedis for Valkey.
func StartValkey(dir string, extraArgs ...string) (*Redis, error) {
	return redisSetup{recipe: valkeyRecipe, freeAddr: FreeAddr}.start(dir, extraArgs)
}

// StartRedisTLS starts a server that speaks only TLS and asks for no client certificate.
func StartRedisTLS(dir string, certs *Certificates, extraArgs ...string) (*Redis, error) {
	return redisSetup{recipe: redisRecipe, freeAddr: FreeAddr, certs: certs}.start(dir, extraArgs)
}

// URL returns the address as redis://host:port, or rediss:// with TLS.
func (r *Redis) URL() string {
	if r.Client.Options().TLSConfig != nil {
		return "rediss://" + r.Addr
	}
	return "redis://" + r.Addr
}

// redisSetup is what differs between the kinds of Redis process.
type redisSetup struct {
	recipe   recipe
	freeAddr func() (string, error)
	certs    *Certificates
	config   string // the text of a configuration file, which Sentinel requires
}

func (s redisSetup) start(dir string, extraArgs []string) (*Redis, error) {
	p, err := s.recipe.find()
	if err != nil {
		return nil, err
	}
	dir, err = scratch(dir, s.recipe.executable)
	if err != nil {
		return nil, err
	}
	addr, err := s.freeAddr()
	if err != nil {
		return nil, err
	}
	config := filepath.Join(dir, "server.conf")
	if err := os.WriteFile(config, []byte(s.config), 0o600); err != nil {
		return nil, err
	}
	args := []string{config, "--bind", "127.0.0.1", "--dir", dir, "--save", "",
		"--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1"}
	options := redis.Options{Addr: addr}
	if port := strconv.Itoa(portOf(addr)); s.certs == nil {
		args = append(args, "--port", port)
	} else {
		args = append(args, "--port", "0", "--tls-port", port, "--tls-auth-clients", "no",
			"--tls-ca-cert-file", s.certs.CAFile, "--tls-cert-file", s.certs.CertFile, "--tls-key-file", s.certs.KeyFile)
		options.TLSConfig = s.certs.ClientConfig()
	}
	r := &Redis{Addr: addr, Dir: dir}
	r.server = server{program: p, args: slices.Concat(args, extraArgs), dir: dir,
		ready: func() error { return redisAnswers(options) }}
	if err := r.Start(); err != nil {
		return nil, err
	}
	r.Client = redis.NewClient(new(options))
	return r, nil
}

// redisAnswers takes a refusal for an answer: extra options can require a password.
func redisAnswers(options redis.Options) error {
	// go-redis logs failed dials and backs off after them.
	if err := accepting(options.Addr); err != nil {
		return err
	}
	probe := redis.NewClient(&options)
	defer probe.Close()
	err := probe.Ping(context.Background()).Err()
	if _, refused := errors.AsType[redis.Error](err); refused && !redis.HasErrorPrefix(err, "LOADING") {
		return nil
	}
	return err
}

// awaitSync waits until a replica has its master's data.
func (r *Redis) awaitSync() error {
	return poll(startTimeout, func() error { return r.reports("master_link_status:up", "INFO", "replication") })
}

// reports fails unless the reply to a two-word command contains want.
func (r *Redis) reports(want, command, argument string) error {
	reply, err := r.Client.Do(context.Background(), command, argument).Text()
	if err == nil && !strings.Contains(reply, want) {
		return fmt.Errorf("%s does not report %s:\n%s", r.Addr, want, reply)
	}
	return err
}

// discard ends servers for good, skipping those that never started. It kills
// them, because a master that is asked to stop waits for its replicas.
func discard(nodes ...*Redis) {
	for _, node := range nodes {
		if node != nil {
			node.Client.Close()
			node.Kill()
		}
	}
}
