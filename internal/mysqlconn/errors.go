package mysqlconn

import (
	"crypto/tls"
	"errors"
	"fmt"

	"invalidator/internal/refusal"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"
)

// Code returns the server's error number, from either client library, or 0.
func Code(err error) uint16 {
	if driverErr, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return driverErr.Number
	}
	if binlogErr, ok := errors.AsType[*gomysql.MyError](err); ok {
		return binlogErr.Code
	}
	return 0
}

// Server errors that go-mysql has no name for.
const (
	errAccountLocked          = 3118
	errSecureTransportNeeded  = 3159
	errAccountLockedOnMariaDB = 4151
)

// explain turns a failure to connect into a refusal that names the fix, if waiting is none.
func (s *Server) explain(err error) error {
	if err == nil {
		return nil
	}
	var fix string
	switch Code(err) {
	case gomysql.ER_ACCESS_DENIED_ERROR, gomysql.ER_ACCESS_DENIED_NO_PASSWORD_ERROR, gomysql.ER_HOST_NOT_PRIVILEGED:
		fix = "check the user and password in the address, and the hosts that the account may connect from"
		if s.Config.TLS == nil { // MariaDB, and any account with REQUIRE SSL, gives no other sign
			fix += "; if the server requires TLS, add ?tls=true"
		}
	case errAccountLocked, errAccountLockedOnMariaDB, gomysql.ER_MUST_CHANGE_PASSWORD, gomysql.ER_MUST_CHANGE_PASSWORD_LOGIN:
		fix = "unlock the account or renew its password with ALTER USER"
	case errSecureTransportNeeded:
		fix = "add ?tls=true to the address, or ?ca=FILE for a private CA"
	case gomysql.ER_UNKNOWN_SYSTEM_VARIABLE, gomysql.ER_PARSE_ERROR, gomysql.ER_WRONG_VALUE_FOR_VAR:
		fix = "remove that parameter from the address"
	}
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		fix = "add ?ca=FILE to the address, and use a host name that the certificate lists"
	case errors.Is(err, mysql.ErrNoTLS):
		fix = "turn TLS on in the server, or take it out of the address"
	case errors.Is(err, mysql.ErrUnknownPlugin), errors.Is(err, mysql.ErrCleartextPassword):
		fix = "give the account caching_sha2_password or mysql_native_password"
	}
	if fix == "" {
		return fmt.Errorf("connect to MySQL at %s: %w", s, err)
	}
	return refusal.Of(fmt.Errorf("MySQL at %s refused the connection: %w; %s", s, err, fix))
}

// NeedsGrant turns a denial into a refusal that names the grant. Other errors pass.
func (s *Server) NeedsGrant(err error, grant string) error {
	switch Code(err) {
	case gomysql.ER_ACCESS_DENIED_ERROR, gomysql.ER_DBACCESS_DENIED_ERROR, gomysql.ER_TABLEACCESS_DENIED_ERROR,
		gomysql.ER_COLUMNACCESS_DENIED_ERROR, gomysql.ER_SPECIFIC_ACCESS_DENIED_ERROR:
		return refusal.Of(fmt.Errorf("MySQL at %s: a grant is missing: %w; run GRANT %s TO '%s'", s, err, grant, s.Config.User))
	}
	return err
}
