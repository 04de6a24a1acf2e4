package servers

import (
	"crypto/tls"
	"errors"

	"github.com/twmb/franz-go/pkg/kfake"
)

// fakeBroker is kfake, keeping its data on disk so that it can be restarted.
type fakeBroker struct {
	options []kfake.Opt
	cluster *kfake.Cluster
}

func (k *Kafka) useFake(dir string, opts KafkaOptions) error {
	options := []kfake.Opt{kfake.DataDir(dir), kfake.DefaultNumPartitions(1)}
	addr := k.Addr
	if opts.Certificates != nil {
		pair, err := tls.LoadX509KeyPair(opts.Certificates.CertFile, opts.Certificates.KeyFile)
		if err != nil {
			return err
		}
		options = append(options, kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}}))
		addr, k.Addr = k.SecureAddr, ""
	}
	if opts.User != "" {
		options = append(options, kfake.EnableSASL())
		for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
			options = append(options, kfake.Superuser(mechanism, opts.User, opts.Password))
		}
	}
	k.broker = &fakeBroker{options: append(options, kfake.Ports(portOf(addr)))}
	return nil
}

func (f *fakeBroker) Start() (err error) {
	if f.cluster != nil {
		return errors.New("kfake is already running")
	}
	f.cluster, err = kfake.NewCluster(f.options...)
	return err
}

func (f *fakeBroker) Stop() {
	if f.cluster != nil {
		f.cluster.Close()
		f.cluster = nil
	}
}

func (f *fakeBroker) Kill() { f.Stop() }
