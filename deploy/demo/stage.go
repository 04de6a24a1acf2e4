package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"invalidator/internal/servers"
)

// account is the user that deploy/grants.sql and deploy/redis.acl make.
const account = "invalidator:CHANGE_ME@"

// stage is the servers and the daemon, with all their files in one folder.
type stage struct {
	dir, binary string
	mysql       *servers.MySQL
	redis       *servers.Redis
	kafka       *servers.Kafka // nil unless it is installed
	daemon      *servers.Process
	listen      string
	env         []string // the daemon's flags
	cached      []string // the keys that the cache should hold
}

func (s *stage) startMySQL(ctx context.Context) (err error) {
	fmt.Println("Starting servers in", s.dir)
	if s.mysql, err = servers.StartAnyMySQL(s.dir); err != nil {
		return err
	}
	for _, path := range []string{"deploy/demo/shop.sql", "deploy/grants.sql"} {
		script, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if _, err := s.mysql.DB.ExecContext(ctx, string(script)); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	s.env = append(s.env, "INVALIDATOR_MYSQL=mysql://"+account+s.mysql.Addr)
	say("MySQL   %s", s.mysql.Addr)
	return nil
}

func (s *stage) startRedis(context.Context) error {
	users, err := os.ReadFile("deploy/redis.acl")
	if err != nil {
		return err
	}
	aclFile := filepath.Join(s.dir, "redis.acl")
	if err := os.WriteFile(aclFile, users, 0o600); err != nil {
		return err
	}
	if s.redis, err = servers.StartRedis(s.dir, "--aclfile", aclFile); err != nil {
		return err
	}
	s.env = append(s.env, "INVALIDATOR_REDIS=redis://"+account+s.redis.Addr)
	say("Redis   %s", s.redis.Addr)
	return nil
}

func (s *stage) startKafka(context.Context) (err error) {
	if !servers.KafkaInstalled() {
		say("Kafka   none, so retries wait in MySQL")
		return nil
	}
	if s.kafka, err = servers.StartKafka(s.dir, servers.KafkaOptions{}); err != nil {
		return err
	}
	s.env = append(s.env, "INVALIDATOR_KAFKA="+s.kafka.Addr)
	say("Kafka   %s", s.kafka.Addr)
	return nil
}

func (s *stage) startDaemon(ctx context.Context) (err error) {
	if s.listen, err = servers.FreeAddr(); err != nil {
		return err
	}
	logFile, err := os.Create(s.logPath())
	if err != nil {
		return err
	}
	defer logFile.Close()
	cmd := s.command("run", "--rules", "rules.yaml", "--listen", s.listen, "--delay", "2s", "--attempts", "1")
	cmd.Stderr = logFile
	if s.daemon, err = servers.Spawn(cmd); err != nil {
		return err
	}
	if err := s.settle(ctx); err != nil {
		return err
	}
	say("daemon  %s, on rules.yaml", s.listen)
	return nil
}

// command keeps the user's own settings out, which could name real servers.
func (s *stage) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.binary, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "INVALIDATOR_") })
	cmd.Env = append(cmd.Env, s.env...)
	return cmd
}

func (s *stage) logPath() string { return filepath.Join(s.dir, "daemon.log") }

// daemonLog returns text to append to an error, since the file is about to go.
func (s *stage) daemonLog() string {
	text, err := os.ReadFile(s.logPath())
	if err != nil {
		return ""
	}
	return "\nThe daemon's log:\n" + string(text)
}

func (s *stage) close() {
	if s.daemon != nil {
		s.daemon.Terminate(10 * time.Second)
	}
	if s.kafka != nil {
		s.kafka.Kill()
	}
	if s.redis != nil {
		s.redis.Kill()
	}
	if s.mysql != nil {
		s.mysql.Kill()
	}
	if err := os.RemoveAll(s.dir); err != nil {
		log.Print(err)
		return
	}
	fmt.Println("\nThe servers are stopped and their files removed.")
}
