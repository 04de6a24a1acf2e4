package servers

import (
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"sync"
)

// Ports lie below the kernel's ephemeral range, so that no outgoing connection
// takes one while its server is down. So do the cluster bus ports above them.
const (
	firstPort = 12000
	portCount = 10000
	busOffset = 10000
)

// A port is reserved by holding the UDP port of the same number until exit,
// which other processes that use this package see too.
var reservations struct {
	sync.Mutex
	held []net.PacketConn
}

// FreeAddr returns a loopback address that nothing listens on, and that no
// other caller, in this process or another, is given while this one lives.
func FreeAddr() (string, error) {
	for range 1000 {
		if port := firstPort + rand.IntN(portCount); reserve(port) {
			return loopback(port), nil
		}
	}
	return "", errors.New("found no free loopback port")
}

// freeClusterAddr also reserves the port of the Redis Cluster bus.
func freeClusterAddr() (string, error) {
	for {
		addr, err := FreeAddr()
		if err != nil || reserve(portOf(addr)+busOffset) {
			return addr, err
		}
	}
}

func reserve(port int) bool {
	claim, err := net.ListenPacket("udp", loopback(port))
	if err != nil {
		return false
	}
	listener, err := net.Listen("tcp", loopback(port))
	if err != nil {
		claim.Close()
		return false
	}
	listener.Close()
	reservations.Lock()
	defer reservations.Unlock()
	reservations.held = append(reservations.held, claim)
	return true
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// portOf takes an address made by this package.
func portOf(addr string) int { return int(netip.MustParseAddrPort(addr).Port()) }
