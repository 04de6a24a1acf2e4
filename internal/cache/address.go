package cache

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"invalidator/internal/tlsfiles"
)

// address is a parsed --redis URL.
type address struct {
	// options are for the servers that hold data.
	options redis.Options
	// seeds are the URL's host and each ?addr=.
	seeds []string
	// masterName is set when the seeds are sentinels.
	masterName string
	// The account for a sentinel that asks for one.
	sentinelUser, sentinelPassword string
}

var namedSpec = regexp.MustCompile(`(?s)^([\pL\pN_.-]+)=(.*)$`)

func parseSpec(spec string) (name string, a *address, err error) {
	name = "default"
	if m := namedSpec.FindStringSubmatch(spec); m != nil {
		name, spec = m[1], m[2]
	}
	a, err = parseURL(spec)
	return name, a, err
}

// errMalformed quotes nothing: any part of a malformed URL may be a password.
var errMalformed = errors.New("want [NAME=]redis://[user:password@]host[:port][/db], or rediss:// for TLS; " +
	"percent-encode any of / ? # % @ in a password")

func parseURL(text string) (*address, error) {
	u, err := url.Parse(text)
	if err != nil || (u.Scheme != "redis" && u.Scheme != "rediss") || u.Hostname() == "" ||
		u.Fragment != "" || strings.Contains(u.Path, "@") {
		return nil, errMalformed
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errMalformed
	}
	mayQuotePassword := query.Has("password") || strings.Contains(u.RawQuery, "@")
	take := func(name string) string {
		defer query.Del(name)
		return query.Get(name)
	}
	a := &address{masterName: take("master_name"), seeds: query["addr"]}
	query.Del("addr")
	files := tlsfiles.Files{CA: take("ca"), Cert: take("cert"), Key: take("key")}
	user, password := take("username"), take("password")
	u.RawQuery = query.Encode()
	options, err := redis.ParseURL(u.String())
	if err != nil && mayQuotePassword {
		return nil, errMalformed
	} else if err != nil {
		return nil, err
	}
	for _, seed := range a.seeds {
		if _, _, err := net.SplitHostPort(seed); err != nil {
			return nil, errors.New("each ?addr= must be host:port")
		}
	}
	if a.masterName != "" && u.Port() == "" {
		options.Addr = net.JoinHostPort(u.Hostname(), "26379")
	}
	a.seeds = append([]string{options.Addr}, a.seeds...)
	a.sentinelUser, a.sentinelPassword = options.Username, options.Password
	if password != "" {
		options.Username, options.Password = user, password
	}
	options.Username = cmp.Or(user, options.Username)

	if options.TLSConfig != nil {
		config, err := files.Config()
		if err != nil {
			return nil, err
		}
		options.TLSConfig.RootCAs, options.TLSConfig.Certificates = config.RootCAs, config.Certificates
	} else if files != (tlsfiles.Files{}) {
		return nil, errors.New("?ca=, ?cert= and ?key= need rediss://")
	}
	options.Protocol = 2
	options.DisableIdentity = true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	a.options = *options
	return a, nil
}
