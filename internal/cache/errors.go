package cache

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"invalidator/internal/refusal"

	"github.com/redis/go-redis/v9"
)

// downError is why a shard, or the whole cache, counts as down. Health counts a
// recovery after each.
type downError struct{ error }

func (e downError) Unwrap() error { return e.error }

func isDown(err error) bool { return errors.As(err, new(downError)) }

// replyError is a refusal that follows from a server's answer, worded as its own would be.
type replyError string

func (e replyError) Error() string { return string(e) }
func (replyError) RedisError()     {}

// reply returns the text of an error that a server sent, or "".
func reply(err error) string {
	if sent, ok := errors.AsType[redis.Error](err); ok {
		return sent.Error()
	}
	return ""
}

// code returns the first word of a server's error, or "".
func code(err error) string {
	word, _, _ := strings.Cut(reply(err), " ")
	return word
}

// shardRefusals begin the replies with which a server refuses every write.
var shardRefusals = []string{"LOADING", "READONLY", "MASTERDOWN", "CLUSTERDOWN The", "BUSY ", "MISCONF", "NOREPLICAS",
	"NOAUTH", "WRONGPASS", "DENIED", "ERR max number of clients", "ERR AUTH", "ERR invalid password", "ERR DB index", "ERR SELECT"}

// blamesShard tells trouble with a server or its link from trouble with one command.
func blamesShard(err error) bool {
	if err == nil {
		return false
	}
	text := reply(err)
	return text == "" || slices.ContainsFunc(shardRefusals, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func isTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

// isAlert reports whether the server refused a TLS connection.
func isAlert(err error) bool {
	opErr, ok := errors.AsType[*net.OpError](err)
	return ok && opErr.Op == "remote error"
}

func isRedirect(err error) bool { return code(err) == "MOVED" || code(err) == "ASK" }

// forbidsCommand tells an ACL that denies a command from one that denies a key.
func forbidsCommand(err error) bool {
	return code(err) == "NOPERM" && strings.Contains(reply(err), "to run the")
}

// withFix marks an error that waiting cannot mend, and adds the fix. Others pass.
func withFix(err error) error {
	var fix string
	switch text := reply(err); {
	case err == nil:
	case code(err) == "NOAUTH", code(err) == "WRONGPASS", strings.HasPrefix(text, "ERR AUTH"), strings.HasPrefix(text, "ERR invalid password"):
		fix = "check the user and password in the --redis address"
	case code(err) == "DENIED":
		fix = "give the server a password, and put it in the --redis address"
	case forbidsCommand(err):
		fix = "give the user the commands in deploy/redis.acl"
	case strings.HasPrefix(text, "ERR DB index"), strings.HasPrefix(text, "ERR SELECT"):
		fix = "correct the database number in the --redis address"
	case strings.Contains(err.Error(), "x509: "): // go-redis strips the typed wrapper
		fix = "add ?ca=FILE to the address, and use a host name that the certificate lists"
	case errors.As(err, new(tls.RecordHeaderError)):
		fix = "use redis:// for a server without TLS"
	case isAlert(err) && strings.Contains(err.Error(), "certificate"):
		fix = "add ?cert=FILE&key=FILE to the address, with a certificate that the server trusts"
	}
	if fix == "" {
		return err
	}
	return refusal.Of(fmt.Errorf("%w; %s", err, fix))
}

// Presentable bounds and escapes a server's reply, which may quote a key. For a
// secret rule it leaves only the code.
func Presentable(err error, secret bool) error {
	const longest = 300
	switch text := reply(err); {
	case text == "" || blamesShard(err):
		return err
	case secret:
		return fmt.Errorf("the server answered %s", code(err))
	default:
		return fmt.Errorf("the server answered %.*q", longest, text)
	}
}
