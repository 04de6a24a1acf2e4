-- The least that the daemon needs, on MySQL and MariaDB alike.
-- Replace CHANGE_ME with a password, and shop with the database that your rules watch.
CREATE USER IF NOT EXISTS 'invalidator'@'%' IDENTIFIED BY 'CHANGE_ME';

-- Read the binlog and its position.
GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO 'invalidator'@'%';

-- Read table layouts, run lookups, and see what triggers and views write to.
-- The server shows triggers only to a user who may also create them.
GRANT SELECT, TRIGGER, SHOW VIEW ON shop.* TO 'invalidator'@'%';

-- Keep its own state, on the server given by --state.
GRANT CREATE, ALTER, INDEX, SELECT, INSERT, UPDATE, DELETE ON invalidator.* TO 'invalidator'@'%';
