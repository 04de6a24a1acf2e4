<?xml version="1.0" encoding="UTF-8"?>
<!-- The benchmark's JVM peers. It builds one profile at a time, since their libraries clash. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>invalidator</groupId>
  <artifactId>bench-peers</artifactId>
  <version>1</version>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <dependencies>
    <dependency><groupId>redis.clients</groupId><artifactId>jedis</artifactId><version>5.2.0</version></dependency>
  </dependencies>

  <profiles>
    <profile>
      <id>debezium</id>
      <properties><peer>Debezium</peer></properties>
      <dependencies>
        <dependency><groupId>io.debezium</groupId><artifactId>debezium-embedded</artifactId><version>3.7.1.Final</version></dependency>
        <dependency><groupId>io.debezium</groupId><artifactId>debezium-connector-mysql</artifactId><version>3.7.1.Final</version></dependency>
        <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>canal</id>
      <properties><peer>Canal</peer></properties>
      <dependencies>
        <dependency><groupId>com.alibaba.otter</groupId><artifactId>canal.parse</artifactId><version>1.1.7</version></dependency>
      </dependencies>
    </profile>
  </profiles>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
        <configuration>
          <includes><include>${peer}.java</include><include>Unlinker.java</include></includes>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>
</project>
