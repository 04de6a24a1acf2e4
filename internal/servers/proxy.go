package servers

import (
	"net"
	"sync"
	"time"
)

// Proxy forwards TCP connections from Addr to a target, and breaks that link on
// request. It is safe for concurrent use.
type Proxy struct {
	Addr string

	mu       sync.Mutex
	thawed   *sync.Cond
	target   string
	frozen   bool
	listener net.Listener // nil while cut
	conns    map[net.Conn]struct{}
	workers  sync.WaitGroup
}

// NewProxy starts a proxy to target, a host:port.
func NewProxy(target string) (*Proxy, error) {
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	p := &Proxy{Addr: addr, target: target, conns: map[net.Conn]struct{}{}}
	p.thawed = sync.NewCond(&p.mu)
	if err := p.listen(); err != nil {
		return nil, err
	}
	return p, nil
}

// Cut closes every connection and refuses new ones until Restore.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil {
		p.listener.Close()
		p.listener = nil
	}
	p.dropAll()
	p.thaw()
}

// Freeze holds all traffic until Restore, closes included, as a network that
// drops packets would. New connections open but get no answer.
func (p *Proxy) Freeze() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.frozen = true
}

// Restore undoes Cut and Freeze; held traffic is delivered. It panics if another
// program has taken the reserved port.
func (p *Proxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.thaw()
	if p.listener == nil {
		if err := p.listen(); err != nil {
			panic(err)
		}
	}
}

// Retarget closes every connection and sends new ones to addr, as a failover does.
func (p *Proxy) Retarget(addr string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = addr
	p.dropAll()
}

// Divert sends new connections to addr and leaves the open ones, as a change in DNS does.
func (p *Proxy) Divert(addr string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = addr
}

// Close ends the proxy and waits for its goroutines.
func (p *Proxy) Close() {
	p.Cut()
	p.workers.Wait()
}

func (p *Proxy) listen() error {
	// A child that is being forked holds the old listener for an instant.
	err := poll(time.Second, func() (err error) {
		p.listener, err = net.Listen("tcp", p.Addr)
		return err
	})
	if err != nil {
		return err
	}
	listener := p.listener
	p.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.workers.Go(func() { p.serve(listener, client) })
		}
	})
	return nil
}

func (p *Proxy) serve(listener net.Listener, client net.Conn) {
	defer p.drop(client)
	upstream, ok := p.connect(listener, client)
	if !ok {
		return
	}
	defer p.drop(upstream)
	p.workers.Go(func() { p.forward(upstream, client) })
	p.forward(client, upstream)
}

// connect dials under the lock, so that no connection slips past a Cut or Retarget.
func (p *Proxy) connect(listener net.Listener, client net.Conn) (net.Conn, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.frozen && p.listener == listener {
		p.thawed.Wait()
	}
	if p.listener != listener {
		return nil, false
	}
	upstream, err := net.DialTimeout("tcp", p.target, time.Second)
	if err != nil {
		return nil, false
	}
	p.conns[client], p.conns[upstream] = struct{}{}, struct{}{}
	return upstream, true
}

func (p *Proxy) forward(to, from net.Conn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		p.mu.Lock()
		for p.frozen {
			p.thawed.Wait()
		}
		p.mu.Unlock()
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

func (p *Proxy) drop(conn net.Conn) {
	conn.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, conn)
}

func (p *Proxy) dropAll() {
	for conn := range p.conns {
		conn.Close()
	}
}

func (p *Proxy) thaw() {
	p.frozen = false
	p.thawed.Broadcast()
}
