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

// Certificate is one for the name localhost and no IP address, for servers and
// clients alike, from an authority of its own.
type Certificate struct {
	CAFile, CertFile, KeyFile string
	client                    *tls.Config
}

// NewCertificate returns a Certificate whose files last as long as the test.
func NewCertificate(t *testing.T) *Certificate {
	t.Helper()
	issue := func(template, parent *x509.Certificate, signer *ecdsa.PrivateKey) ([]byte, *ecdsa.PrivateKey) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		Must(t, err)
		if signer == nil {
			signer = key
		}
		template.NotBefore = time.Now().Add(-time.Hour)
		template.NotAfter = time.Now().Add(time.Hour)
		der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
		Must(t, err)
		return der, key
	}
	file := func(kind string, der []byte) string {
		return File(t, "file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	authority := &x509.Certificate{Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	root, signer := issue(authority, authority, nil)
	leaf, key := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "localhost"}, DNSNames: []string{"localhost"}}, authority, signer)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	Must(t, err)
	trusted, err := x509.ParseCertificate(root)
	Must(t, err)
	client := &tls.Config{ServerName: "localhost", RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{{Certificate: [][]byte{leaf}, PrivateKey: key}}}
	client.RootCAs.AddCert(trusted)
	return &Certificate{CAFile: file("CERTIFICATE", root), CertFile: file("CERTIFICATE", leaf), KeyFile: file("PRIVATE KEY", private), client: client}
}

// RedisSettings make the service trust and present the Certificate.
func (c *Certificate) RedisSettings() []string {
	return []string{"REDIS_CA_FILE=" + c.CAFile, "REDIS_CERT_FILE=" + c.CertFile, "REDIS_KEY_FILE=" + c.KeyFile}
}

// Server returns the configuration of one that presents the Certificate, and wants the same from its clients.
func (c *Certificate) Server() *tls.Config {
	return &tls.Config{Certificates: c.client.Certificates, ClientCAs: c.client.RootCAs, ClientAuth: tls.RequireAndVerifyClientCert}
}

// Mount is a folder whose files change together by a symbolic link, as those of a Secret do in Kubernetes.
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
	m := &Mount{t: t, folder: folder, CAFile: link("ca.crt"), CertFile: link("tls.crt"), KeyFile: link("tls.key")}
	m.Swap(c)
	return m
}

// Swap puts another Certificate's files in place.
func (m *Mount) Swap(c *Certificate) {
	m.t.Helper()
	version := m.t.TempDir()
	for name, source := range map[string]string{"ca.crt": c.CAFile, "tls.crt": c.CertFile, "tls.key": c.KeyFile} {
		Must(m.t, os.WriteFile(filepath.Join(version, name), []byte(Content(m.t, source)), 0o600))
	}
	next := filepath.Join(m.folder, "..data_tmp")
	Must(m.t, os.Symlink(version, next))
	Must(m.t, os.Rename(next, filepath.Join(m.folder, "..data")))
}

// Settings make a server's client trust and present what is mounted.
func (m *Mount) Settings(server string) []string {
	return []string{server + "_CA_FILE=" + m.CAFile, server + "_CERT_FILE=" + m.CertFile, server + "_KEY_FILE=" + m.KeyFile}
}
