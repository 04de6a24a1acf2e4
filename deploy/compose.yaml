# The demo's shop in containers: docker compose -f deploy/compose.yaml up --build
# It is for trying things out. Its passwords are public, so its ports are on loopback only.
name: invalidator

services:
  invalidator:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      INVALIDATOR_MYSQL: mysql://invalidator:CHANGE_ME@mysql:3306
      INVALIDATOR_REDIS: redis://invalidator:CHANGE_ME@redis:6379
      INVALIDATOR_KAFKA: kafka:9092
    volumes:
      - ../rules.yaml:/etc/invalidator/rules.yaml:ro
    ports:
      - 127.0.0.1:9464:9464
    # No health checks: the daemon waits for each server by itself.
    depends_on: [mysql, redis, kafka]
    restart: on-failure
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  mysql:
    image: mysql:8.4
    environment:
      MYSQL_ROOT_PASSWORD: CHANGE_ME
    volumes:
      - ./demo/shop.sql:/docker-entrypoint-initdb.d/1-shop.sql:ro
      - ./grants.sql:/docker-entrypoint-initdb.d/2-grants.sql:ro
    ports:
      - 127.0.0.1:3306:3306

  redis:
    image: redis:8
    command: [redis-server, --aclfile, /etc/redis.acl, --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    volumes:
      - ./redis.acl:/etc/redis.acl:ro
    ports:
      - 127.0.0.1:6379:6379

  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
