// Package tlstest makes certificates for tests.
package tlstest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Identity is a certificate that is its own authority, and its key.
type Identity struct {
	CertFile, KeyFile string
	Pair              tls.Certificate
	// Pool trusts this identity alone.
	Pool *x509.CertPool
}

// New returns an identity for a host name or an IP address.
func New(t testing.TB, host string) Identity {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: host}, DNSNames: []string{host}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	if ip := net.ParseIP(host); ip != nil {
		template.DNSNames, template.IPAddresses = nil, []net.IP{ip}
	}
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(err)
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(err)

	dir := t.TempDir()
	identity := Identity{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem"), Pool: x509.NewCertPool()}
	must(os.WriteFile(identity.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	must(os.WriteFile(identity.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	identity.Pair, err = tls.LoadX509KeyPair(identity.CertFile, identity.KeyFile)
	must(err)
	identity.Pool.AddCert(identity.Pair.Leaf)
	return identity
}
