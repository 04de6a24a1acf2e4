package servers

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

//go:embed kafka_pom.xml
var kafkaPOM []byte

var javaRecipe = recipe{executable: "java", versions: regexp.MustCompile(`^\S+ (1[7-9]|[2-9]\d)\b`)}

// findKafka returns Java and the broker's class path, which Maven fetches on first use.
func findKafka() (java program, classPath string, err error) {
	java, ok := javaRecipe.onPath()
	if !ok {
		return program{}, "", fmt.Errorf("%w: Apache Kafka needs Java 17 or later on PATH", ErrUnavailable)
	}
	identity := sha256.Sum256(kafkaPOM)
	dir, err := cached(fmt.Sprintf("kafka-%x", identity[:4]), func(dir string) error {
		maven, err := exec.LookPath("mvn")
		if err != nil {
			return err
		}
		log.Printf("fetching Apache Kafka with Maven into %s", dir)
		pom := filepath.Join(dir, "pom.xml")
		if err := os.WriteFile(pom, kafkaPOM, 0o600); err != nil {
			return err
		}
		return run(exec.Command(maven, "--batch-mode", "--quiet", "--file", pom,
			"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies",
			"-DincludeScope=runtime", "-DoutputDirectory="+filepath.Join(dir, "libs")))
	})
	if err != nil {
		return program{}, "", fmt.Errorf("%w: fetch Apache Kafka with Maven: %w", ErrUnavailable, err)
	}
	return java, filepath.Join(dir, "libs", "*"), nil
}
