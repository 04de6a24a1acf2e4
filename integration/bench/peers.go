package main

import (
	"context"
	"embed"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
)

// warmUpRows is how much of the backlog a JVM peer reads before it starts again, to be timed.
const warmUpRows = 200_000

//go:embed peers/pom.xml peers/src
var peerSources embed.FS

var mainClasses = map[consumer]string{theDebezium: "Debezium", theCanal: "Canal"}

func (c consumer) isPeer() bool { return mainClasses[c] != "" }

func (b *bench) peerProject(c consumer) string { return filepath.Join(b.dir, string(c), "peers") }

func (b *bench) buildPeers(ctx context.Context) error {
	for _, c := range b.Consumers {
		if !c.isPeer() {
			continue
		}
		log.Print("building: ", c)
		if err := os.CopyFS(filepath.Dir(b.peerProject(c)), peerSources); err != nil {
			return err
		}
		build := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "-P"+string(c), "compile", "dependency:copy-dependencies")
		build.Dir = b.peerProject(c)
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("build %s, which needs Java 17 and Maven: %w\n%s", c, err, output)
		}
	}
	return nil
}

// bookmarkPeer returns a command that lacks only the number of rows to warm up on.
func (l *lab) bookmarkPeer(ctx context.Context, c consumer) (launcher, error) {
	// Canal cannot log in with an empty password, such as root's.
	if err := l.exec(ctx, `CREATE USER IF NOT EXISTS peer IDENTIFIED BY 'peer';
		GRANT SELECT, RELOAD, SHOW DATABASES, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO peer`); err != nil {
		return launcher{}, err
	}
	from, err := l.position(ctx)
	target := filepath.Join(l.peerProject(c), "target")
	return launcher{consumer: c, stdout: os.Stderr, command: []string{
		"java", "-Xms2g", "-Xmx2g", "-XX:+UseParallelGC", "-Djava.io.tmpdir=" + l.dir,
		"-cp", target + "/classes:" + target + "/dependency/*",
		mainClasses[c], l.mysql.Addr, l.redis.Addr, from.Name, fmt.Sprint(from.Pos),
	}}, err
}
