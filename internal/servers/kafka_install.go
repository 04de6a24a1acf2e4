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

// KafkaInstalled reports whether StartKafka would start Apache Kafka with no download.
func KafkaInstalled() bool {
	_, marker, err := cachePaths(kafkaFolder())
	if err != nil || !exists(marker) {
		return false
	}
	_, ok := javaRecipe.onPath()
	return ok
}

func kafkaFolder() string {
	identity := sha256.Sum256(kafkaPOM)
	return fmt.Sprintf("kafka-%x", identity[:4])
}

// findKafka returns Java and the broker's class path, which Maven fetches on first use.
func findKafka() (java program, classPath string, err error) {
	java, ok := javaRecipe.onPath()
	if !ok {
		return program{}, "", fmt.Errorf("%w: Apache Kafka needs Java 17 or later on PATH", ErrUnavailable)
	}
	dir, err := cached(kafkaFolder(), func(dir string) error {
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
