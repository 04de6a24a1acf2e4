package mysqlconn

import (
	"strings"
	"testing"
)

func TestAddresses(t *testing.T) {
	for _, test := range []struct {
		address, addr, password string
		tls                     bool
	}{
		{"mysql://u:pw@db:3307", "db:3307", "pw", false},
		{" MySQL://u@db/shop\n", "db:3306", "", false},
		{"mariadb://u:p%40w@[::1]", "[::1]:3306", "p@w", false},
		{"mysql://u:p@w/?#%@db?ssl-mode=REQUIRED", "db:3306", "p@w/?#%", true},
		{"u:p://w@tcp(db:1)/shop?parseTime=true&tls=true", "db:1", "p://w", true},
		{"u:pw@unix(/run/mysqld.sock)", "/run/mysqld.sock", "pw", false},
	} {
		cfg, err := parseAddress(test.address)
		if err != nil || cfg.User != "u" || cfg.Addr != test.addr || cfg.Passwd != test.password || (cfg.TLS != nil) != test.tls {
			t.Errorf("%q gave %+v, %v", test.address, cfg, err)
		}
	}
}

func TestABadAddressIsRefusedWithoutItsPassword(t *testing.T) {
	for _, address := range []string{
		"mysql://u:s3cret", "mysql://u:s3cret@", "mysql://u:s3cret@db:port", "mysql://u:s3cret@db:99999", "postgres://u:s3cret@db",
		"u:s3cret@db:3306", "mysql://db", "mysql://u:s3cret@db?ssl-mode=maybe", "mysql://u:s3cret@db?ca=/no/such/file",
	} {
		if _, err := parseAddress(address); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q gave %v", address, err)
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	f.Add("mysql://u:p@h:1/d?tls=true")
	f.Add("u:p@tcp(h:1)/")
	f.Fuzz(func(t *testing.T, address string) {
		if strings.Contains(address, "ca=") || strings.Contains(address, "cert=") || strings.Contains(address, "key=") {
			t.Skip("it would read a file")
		}
		_, _ = parseAddress(address)
	})
}
