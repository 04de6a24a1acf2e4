package servers

import "regexp"

// Flavor names a supported database server.
type Flavor string

// The database servers that the project is tested on.
const (
	MySQL80 Flavor = "mysql80"
	MySQL84 Flavor = "mysql84"
	MySQL96 Flavor = "mysql96"
	MariaDB Flavor = "mariadb"
)

// Flavors lists them all.
var Flavors = []Flavor{MySQL80, MySQL84, MySQL96, MariaDB}

var databaseRecipes = map[Flavor]recipe{
	MySQL80: {title: "MySQL 8.0", executable: "mysqld", versions: regexp.MustCompile(`Ver 8\.0\.`), conda: "mysql-server=8.0.33"},
	MySQL84: {title: "MySQL 8.4", executable: "mysqld", versions: regexp.MustCompile(`Ver 8\.4\.`), conda: "mysql-server=8.4.2"},
	MySQL96: {title: "MySQL 9.6", executable: "mysqld", versions: regexp.MustCompile(`Ver 9\.6\.`), conda: "mysql-server=9.6.0"},
	MariaDB: {
		title:      "MariaDB 10.11 or later",
		executable: "mariadbd",
		versions:   regexp.MustCompile(`Ver (10\.11|1[1-9]\.\d+)\.\S*MariaDB`),
		// mariadb-install-db needs a program from the client package.
		debian: []string{"mariadb-server-core", "mariadb-client-core"},
	},
}

// anyMySQL9 is for callers that do not depend on the defaults of 9.6.
var anyMySQL9 = recipe{executable: "mysqld", versions: regexp.MustCompile(`Ver 9\.`)}
