package servers

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Certificates is a private CA and a certificate it signed for 127.0.0.1 and
// localhost, as PEM files. The certificate serves for clients too.
type Certificates struct {
	CAFile, CertFile, KeyFile string
	roots                     *x509.CertPool
}

// NewCertificates makes a new CA and certificate, valid for a week.
func NewCertificates(dir string) (*Certificates, error) {
	dir, err := scratch(dir, "certificates")
	if err != nil {
		return nil, err
	}
	ca, caKey, err := issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "invalidator test CA"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil, nil)
	if err != nil {
		return nil, err
	}
	leaf, key, err := issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, ca, caKey)
	if err != nil {
		return nil, err
	}
	pkcs8, err := x509.MarshalPKCS8PrivateKey(key) // the only form that Kafka reads
	if err != nil {
		return nil, err
	}
	c := &Certificates{
		CAFile:   filepath.Join(dir, "ca.pem"),
		CertFile: filepath.Join(dir, "cert.pem"),
		KeyFile:  filepath.Join(dir, "key.pem"),
		roots:    x509.NewCertPool(),
	}
	c.roots.AddCert(ca)
	return c, errors.Join(
		writePEM(c.CAFile, "CERTIFICATE", ca.Raw),
		writePEM(c.CertFile, "CERTIFICATE", leaf.Raw),
		writePEM(c.KeyFile, "PRIVATE KEY", pkcs8),
	)
}

// ClientConfig returns TLS settings that trust only this CA.
func (c *Certificates) ClientConfig() *tls.Config {
	return &tls.Config{RootCAs: c.roots, ServerName: "127.0.0.1"}
}

// MySQLArgs returns the options that make StartMySQL's server present the certificate.
func (c *Certificates) MySQLArgs() []string {
	return []string{"--ssl-ca=" + c.CAFile, "--ssl-cert=" + c.CertFile, "--ssl-key=" + c.KeyFile}
}

// issue signs template for a new key, which signs it itself when there is no parent.
func issue(template, parent *x509.Certificate, parentKey *rsa.PrivateKey) (*x509.Certificate, *rsa.PrivateKey, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, nil, err
	}
	if parent == nil {
		parent, parentKey = template, key
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 0, 7)
	der, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, parentKey)
	if err != nil {
		return nil, nil, err
	}
	cert, err := x509.ParseCertificate(der)
	return cert, key, err
}

func writePEM(path, kind string, der []byte) error {
	return os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
}
