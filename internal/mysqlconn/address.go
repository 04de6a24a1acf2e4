package mysqlconn

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"invalidator/internal/tlsfiles"
)

// errMalformed never quotes the address: any part of a malformed one may be the password.
var errMalformed = errors.New("malformed address; write mysql://user:password@host:port or user:password@tcp(host:port)/")

// sslModes translates the ssl-mode that managed services put in their URLs.
var sslModes = map[string]string{
	"DISABLED":        "false",
	"PREFERRED":       "preferred",
	"REQUIRED":        "skip-verify",
	"VERIFY_CA":       "true",
	"VERIFY_IDENTITY": "true",
}

// parseAddress reads a mysql:// URL or a go-sql-driver DSN.
func parseAddress(address string) (*mysql.Config, error) {
	address = strings.TrimSpace(address)
	parse := parseDSN
	if scheme, rest, ok := strings.Cut(address, "://"); ok && !strings.Contains(scheme, ":") {
		if !strings.EqualFold(scheme, "mysql") && !strings.EqualFold(scheme, "mariadb") {
			return nil, errMalformed
		}
		address, parse = rest, parseURL
	}
	cfg, err := parse(address)
	if err != nil {
		return nil, err
	}
	if cfg.Net != "unix" && (!strings.HasPrefix(cfg.Net, "tcp") || !isHostPort(cfg.Addr)) {
		return nil, errMalformed
	}
	if cfg.User == "" {
		return nil, errors.New("the address names no user; write mysql://user:password@host:port")
	}
	return cfg, applyTLSParams(cfg)
}

func parseDSN(dsn string) (*mysql.Config, error) {
	if strings.HasSuffix(dsn, ")") {
		dsn += "/"
	}
	cfg, err := mysql.ParseDSN(dsn)
	if err != nil {
		return nil, errMalformed
	}
	return cfg, nil
}

// parseURL splits at the last @ itself, because people paste passwords without escaping them.
func parseURL(rest string) (*mysql.Config, error) {
	at := strings.LastIndex(rest, "@")
	location, err := url.Parse("//" + rest[at+1:])
	if err != nil || location.Hostname() == "" {
		return nil, errMalformed
	}
	port := location.Port()
	if port == "" {
		port = "3306"
	}
	cfg, err := parseDSN("tcp(" + net.JoinHostPort(location.Hostname(), port) + ")/?" + location.Query().Encode())
	if err != nil {
		return nil, err
	}
	user, password, _ := strings.Cut(rest[:max(at, 0)], ":")
	cfg.User, cfg.Passwd = unescape(user), unescape(password)
	return cfg, nil
}

func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}

func isHostPort(addr string) bool {
	_, port, err := net.SplitHostPort(addr)
	if err != nil {
		return false
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number > 0
}

// applyTLSParams consumes the parameters that the driver would take for session variables.
func applyTLSParams(cfg *mysql.Config) error {
	take := func(names ...string) (value string) {
		for _, name := range names {
			if given, ok := cfg.Params[name]; ok {
				value = given
				delete(cfg.Params, name)
			}
		}
		return value
	}
	mode := cfg.TLSConfig
	if given := take("ssl-mode"); given != "" {
		if mode = sslModes[strings.ToUpper(given)]; mode == "" {
			return fmt.Errorf("unknown ssl-mode %q; use DISABLED, PREFERRED, REQUIRED or VERIFY_IDENTITY", given)
		}
	}
	files := tlsfiles.Files{CA: take("ca", "ssl-ca"), Cert: take("cert", "ssl-cert"), Key: take("key", "ssl-key")}
	if mode == "false" || mode == "" && files == (tlsfiles.Files{}) {
		return nil
	}
	config, err := files.Config()
	if err != nil {
		return err
	}
	config.ServerName, _, _ = net.SplitHostPort(cfg.Addr)
	config.InsecureSkipVerify = mode == "skip-verify" || mode == "preferred"
	cfg.TLS, cfg.AllowFallbackToPlaintext = config, mode == "preferred"
	return nil
}
