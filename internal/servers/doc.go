// Package servers finds, installs and starts real MySQL, MariaDB, Redis, Valkey
// and Kafka servers for tests, benchmarks and the demo.
//
// Each server listens on a free loopback port and keeps its files in a folder of
// its own under the one it is given. Programs come from PATH, else from
// conda-forge, else from Debian's packages; downloads go to the user's cache
// folder and need no root. On Linux no server outlives the process that started it.
//
// Stop, Kill and Start of one server must not be called concurrently.
package servers
