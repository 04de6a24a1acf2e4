package rig

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"invalidator/internal/servers"
)

// The daemon's account on both MySQL and Redis.
const (
	User     = "invalidator"
	Password = "rig-s3cret"
)

var urlUser = regexp.MustCompile(`://([^@/]*@)?`)

// AsDaemon returns a mysql://, redis:// or rediss:// URL with the daemon's account in it.
func AsDaemon(url string) string {
	return urlUser.ReplaceAllLiteralString(url, "://"+User+":"+Password+"@")
}

// GrantMySQL runs deploy/grants.sql. Replicas receive it from their primary.
func GrantMySQL(t testing.TB, mysql *servers.MySQL) {
	t.Helper()
	_, err := mysql.DB.Exec(deployFile(t, "grants.sql"))
	check(t, "apply deploy/grants.sql", err)
}

// GrantRedis sets the users of deploy/redis.acl on each node, for good: they
// are there after a restart too.
func GrantRedis(t testing.TB, nodes ...*servers.Redis) {
	t.Helper()
	for line := range strings.Lines(deployFile(t, "redis.acl")) {
		words := strings.Fields(line)
		if len(words) < 2 || words[0] != "user" {
			continue
		}
		for _, node := range nodes {
			check(t, "apply deploy/redis.acl", node.Client.ACLSetUser(t.Context(), words[1], words[2:]...).Err())
			check(t, "save the Redis user", node.Client.ConfigRewrite(t.Context()).Err())
		}
	}
}

func deployFile(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(Root(t), "deploy", name))
	check(t, "read the daemon's rights", err)
	return strings.ReplaceAll(string(text), "CHANGE_ME", Password)
}
