CREATE TABLE IF NOT EXISTS invalidator.retries (
  name VARBINARY(64) NOT NULL,
  id VARBINARY(32) NOT NULL,
  status ENUM('retrying', 'dead', 'resolved', 'dropped') NOT NULL,
  rule VARBINARY(1024) NOT NULL,
  cache VARBINARY(255) NOT NULL,
  origin VARBINARY(600) NOT NULL,
  attempts INT UNSIGNED NOT NULL,
  last_error VARCHAR(1024) NOT NULL,
  changed_at DATETIME(6) NOT NULL,
  tried_at DATETIME(6) NOT NULL,
  due_at DATETIME(6) NOT NULL,
  renewed_at DATETIME(6) NULL,
  closed_at DATETIME(6) NULL,
  size INT UNSIGNED NOT NULL,
  digest BINARY(64) NOT NULL,
  unpublished BOOL NOT NULL,
  PRIMARY KEY (name, id),
  KEY by_status (name, status, id, cache, changed_at),
  KEY by_digest (name, digest, status),
  KEY outbox (name, unpublished, id)
) ENGINE=InnoDB CHARACTER SET utf8mb4;

CREATE TABLE IF NOT EXISTS invalidator.retry_work (
  name VARBINARY(64) NOT NULL,
  id VARBINARY(32) NOT NULL,
  body LONGBLOB NOT NULL,
  PRIMARY KEY (name, id)
) ENGINE=InnoDB;
