package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Certificate is a TLS certificate for the name localhost and no IP address. It serves servers and clients
// alike, and comes from an authority of its own.
type Certificate struct {
	CAFile, CertFile, KeyFile string
	client                    *tls.Config
}

// NewCertificate returns a Certificate whose files last as long as the test.
func NewCertificate(t *testing.T) *Certificate {
	t.Helper()
	authority := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "authority"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}
	authorityKey := newKey(t)
	root := sign(t, authority, authorityKey, authority, authorityKey)

	localhost := &x509.Certificate{Subject: pkix.Name{CommonName: "localhost"}, DNSNames: []string{"localhost"}}
	key := newKey(t)
	leaf := sign(t, localhost, key, authority, authorityKey)
	privateKey, err := x509.MarshalPKCS8PrivateKey(key)
	Must(t, err)

	trusted, err := x509.ParseCertificate(root)
	Must(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(trusted)

	return &Certificate{
		CAFile:   pemFile(t, "CERTIFICATE", root),
		CertFile: pemFile(t, "CERTIFICATE", leaf),
		KeyFile:  pemFile(t, "PRIVATE KEY", privateKey),
		client: &tls.Config{
			ServerName:   "localhost",
			RootCAs:      roots,
			Certificates: []tls.Certificate{{Certificate: [][]byte{leaf}, PrivateKey: key}},
		},
	}
}

func newKey(t *testing.T) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	return key
}

// sign returns a certificate in DER, which is valid from an hour ago until an hour from now.
func sign(
	t *testing.T, subject *x509.Certificate, key *ecdsa.PrivateKey, issuer *x509.Certificate, issuerKey *ecdsa.PrivateKey,
) []byte {
	subject.NotBefore = time.Now().Add(-time.Hour)
	subject.NotAfter = time.Now().Add(time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, subject, issuer, key.Public(), issuerKey)
	Must(t, err)
	return der
}

func pemFile(t *testing.T, blockType string, der []byte) string {
	return File(t, "file.pem", string(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der})))
}

// RedisSettings returns the settings that make the service trust and present the Certificate.
func (c *Certificate) RedisSettings() []string {
	return tlsSettings("REDIS", c.CAFile, c.CertFile, c.KeyFile)
}

func tlsSettings(server, caFile, certFile, keyFile string) []string {
	return []string{
		server + "_CA_FILE=" + caFile,
		server + "_CERT_FILE=" + certFile,
		server + "_KEY_FILE=" + keyFile,
	}
}

// Server returns the configuration of a server that presents the Certificate, and requires it of clients.
func (c *Certificate) Server() *tls.Config {
	return &tls.Config{
		Certificates: c.client.Certificates,
		ClientCAs:    c.client.RootCAs,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	}
}

// Mount is a folder whose files change together by a symbolic link, as a Kubernetes Secret's files do.
type Mount struct {
	t                         *testing.T
	folder                    string
	CAFile, CertFile, KeyFile string
}

// NewMount returns a Mount of a Certificate.
func NewMount(t *testing.T, c *Certificate) *Mount {
	t.Helper()
	folder := t.TempDir()
	link := func(name string) string {
		Must(t, os.Symlink(filepath.Join("..data", name), filepath.Join(folder, name)))
		return filepath.Join(folder, name)
	}

	m := &Mount{
		t:        t,
		folder:   folder,
		CAFile:   link("ca.crt"),
		CertFile: link("tls.crt"),
		KeyFile:  link("tls.key"),
	}
	m.Swap(c)
	return m
}

// Swap puts another Certificate's files in place.
func (m *Mount) Swap(c *Certificate) {
	m.t.Helper()
	version := m.t.TempDir()
	for name, source := range map[string]string{"ca.crt": c.CAFile, "tls.crt": c.CertFile, "tls.key": c.KeyFile} {
		Rewrite(m.t, filepath.Join(version, name), Content(m.t, source))
	}

	next := filepath.Join(m.folder, "..data_tmp")
	Must(m.t, os.Symlink(version, next))
	Must(m.t, os.Rename(next, filepath.Join(m.folder, "..data")))
}

// Settings returns the settings that make the client of a server, such as KAFKA, use the mounted files.
func (m *Mount) Settings(server string) []string {
	return tlsSettings(server, m.CAFile, m.CertFile, m.KeyFile)
}
