package cache

import (
	"strings"
	"testing"

	"go.uber.org/zap"

	"invalidator/integration/rig"
	"invalidator/internal/refusal"
	"invalidator/internal/servers/serverstest"
)

func TestSpecs(t *testing.T) {
	set, err := Open([]string{"redis://localhost/2?client_name=a=b", "eu=rediss://u:p@localhost:1",
		"us=redis://s:t@localhost?master_name=m&username=u&password=p&addr=localhost:2"}, zap.NewNop())
	must(t, err)
	defer set.Close()
	same(t, "names", strings.Join(set.Names(), " "), "default eu us")
	same(t, "caches", len(set.All()), 3)
	same(t, "an unknown name", set.Get("asia"), nil)
	same(t, "database", set.Get("default").address.options.DB, 2)
	us := set.Get("us").address
	sameItems(t, "sentinels", us.seeds, "localhost:26379", "localhost:2")
	same(t, "accounts", us.sentinelUser+us.sentinelPassword+us.options.Username+us.options.Password, "stup")
}

func TestBadSpecsShowNoPassword(t *testing.T) {
	for spec, want := range map[string]string{
		"localhost:6379":                        "want [NAME=]redis://",
		"u:s3cret@localhost":                    "want [NAME=]redis://",
		"http://u:s3cret@localhost":             "want [NAME=]redis://",
		"redis://u:s3cret%zz@localhost":         "percent-encode",
		"redis://u:12/s3cret@localhost":         "percent-encode",
		"redis://u:12?s3cret@localhost":         "percent-encode",
		"redis://u:a@b?s3cret@localhost":        "percent-encode",
		"redis://u:12#s3cret@localhost":         "percent-encode",
		"redis://localhost?password=a&s3cret":   "percent-encode",
		"redis://u:s3cret@localhost/x":          "database number",
		"redis://u:s3cret@localhost?mastername": "mastername",
		"redis://u:s3cret@localhost?addr=x":     "host:port",
		"redis://u:s3cret@localhost?ca=x":       "need rediss://",
		"rediss://u:s3cret@localhost?ca=none":   "read the CA",
		"first=redis://u:s3cret@localhost":      "two caches are named",
	} {
		_, err := Open([]string{"first=redis://localhost", spec}, zap.NewNop())
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestCheck(t *testing.T) {
	t.Parallel()
	certs := serverstest.Certificates(t)
	plain, secure := serverstest.Redis(t), serverstest.RedisTLS(t, certs)
	rig.GrantRedis(t, plain, secure)
	must(t, plain.Client.ACLSetUser(t.Context(), "reader", "on", ">s3cret", "~*", "+@read").Err())
	must(t, plain.Client.ACLSetUser(t.Context(), "narrow", "on", ">s3cret", "~app:*", "+unlink").Err())
	check := func(url string) error {
		set, err := Open([]string{url}, zap.NewNop())
		must(t, err)
		defer set.Close()
		return set.All()[0].Check(t.Context())
	}
	refuses := func(url, fix string) {
		t.Helper()
		if err := check(url); !refusal.Is(err) || !strings.Contains(err.Error(), fix) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want a refusal with %q", url, err, fix)
		}
	}
	trusting := rig.AsDaemon(secure.URL()) + "?ca=" + certs.CAFile
	must(t, check(rig.AsDaemon(plain.URL())+"/3"))
	must(t, check("redis://narrow:s3cret@"+plain.Addr))
	must(t, check(trusting))
	refuses("redis://invalidator:s3cret@"+plain.Addr, "user and password")
	refuses("redis://reader:s3cret@"+plain.Addr, "deploy/redis.acl")
	refuses(plain.URL()+"/99", "database number")
	refuses(plain.URL()+"?master_name=m", "no sentinel")
	refuses(secure.URL(), "?ca=")

	must(t, secure.Client.ConfigSet(t.Context(), "tls-auth-clients", "yes").Err())
	must(t, check(trusting+"&cert="+certs.CertFile+"&key="+certs.KeyFile))
	refuses(trusting, "?cert=")
	must(t, plain.Client.ConfigSet(t.Context(), "requirepass", "x").Err())
	refuses(plain.URL(), "user and password")
	plain.Kill()
	if err := check(plain.URL()); err == nil || refusal.Is(err) {
		t.Errorf("a server that is away: got %v, want a plain error", err)
	}
}
