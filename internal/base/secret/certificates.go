package secret

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
)

// Certificates are the authorities that a client trusts, and the certificate that it presents.
// Nil Certificates trust the system's authorities, and present none.
type Certificates struct {
	roots func() *x509.CertPool   // nil for the system's
	pair  func() *tls.Certificate // nil for none
}

// Certificates follows files in PEM, of which any may have no path. One file may hold both the
// certificate and its key. A pair counts only once its halves match.
func (files *Files) Certificates(ca, cert, key File) (*Certificates, error) {
	var (
		c                 Certificates
		rootsErr, pairErr error
	)
	if ca.Path != "" {
		c.roots, rootsErr = follow(files, rootsLoader(ca))
	}
	switch {
	case cert.Path == "" && key.Path != "":
		pairErr = key.errorf("needs %s, the certificate that the key is for", cert.Setting)
	case cert.Path != "":
		c.pair, pairErr = follow(files, pairLoader(cert, key))
	}
	return &c, errors.Join(rootsErr, pairErr)
}

// rootsLoader returns the same pool for as long as the file is the same.
func rootsLoader(ca File) func() (*x509.CertPool, error) {
	var (
		parsed string
		pool   *x509.CertPool
	)
	return func() (*x509.CertPool, error) {
		text, err := ca.readPEM()
		if err != nil || pool != nil && text == parsed {
			return pool, err
		}
		fresh := x509.NewCertPool()
		if !fresh.AppendCertsFromPEM([]byte(text)) {
			return nil, ca.errorf("names a file that holds no certificate in PEM")
		}
		parsed = text
		pool = fresh
		return pool, nil
	}
}

// pairLoader returns the same pair for as long as the files are the same.
func pairLoader(cert, key File) func() (*tls.Certificate, error) {
	var (
		parsed [2]string
		pair   *tls.Certificate
	)
	holder := key
	if key.Path == "" {
		holder = cert
	}
	return func() (*tls.Certificate, error) {
		certText, err := cert.readPEM()
		if err != nil {
			return nil, err
		}
		keyText, err := holder.readPEM()
		switch {
		case err != nil || pair != nil && parsed == [2]string{certText, keyText}:
			return pair, err
		case strings.Contains(keyText, "BEGIN ENCRYPTED PRIVATE KEY") || strings.Contains(keyText, "Proc-Type: 4,ENCRYPTED"):
			return nil, holder.errorf("names an encrypted key; `openssl pkey -in FILE -out key.pem` decrypts it")
		}
		fresh, err := tls.X509KeyPair([]byte(certText), []byte(keyText))
		if err != nil {
			return nil, fmt.Errorf("%s and %s must name files with a certificate and its key, in PEM: %w", cert.Setting, key.Setting, err)
		}
		parsed = [2]string{certText, keyText}
		pair = &fresh
		return pair, nil
	}
}

// readPEM refuses a file that is cut short, of which the parsers would take the blocks that are whole.
func (f File) readPEM() (string, error) {
	const javaStore, javaCryptoStore, derSequence = "\xfe\xed\xfe\xed", "\xce\xce\xce\xce", "\x30"
	text, err := f.read()
	switch blocks := strings.Count(text, "-----BEGIN "); {
	case err != nil:
		return "", err
	case strings.HasPrefix(text, javaStore) || strings.HasPrefix(text, javaCryptoStore):
		return "", f.errorf("names a Java keystore (JKS), and needs PEM; `keytool -importkeystore -srckeystore FILE -destkeystore store.p12`, " +
			"then `openssl pkcs12 -in store.p12 -nodes -out store.pem`, converts it")
	case blocks == 0 && strings.HasPrefix(text, derSequence):
		return "", f.errorf("names a PKCS #12 or DER file, and needs PEM; `openssl pkcs12 -in FILE -nodes -out store.pem` converts the first, " +
			"and `openssl x509 -inform der` or `openssl pkey -inform der` the second")
	case blocks != strings.Count(text, "-----END "):
		return "", f.errorf("names a file that is cut short")
	}
	return strings.ReplaceAll(text, "\uFEFF", ""), nil // each file of a bundle may have brought a byte order mark
}

// material is what the files hold at one moment. It compares equal until they change.
type material struct {
	roots *x509.CertPool
	pair  *tls.Certificate
}

func (c *Certificates) material() (m material) {
	if c != nil && c.roots != nil {
		m.roots = c.roots()
	}
	if c != nil && c.pair != nil {
		m.pair = c.pair()
	}
	return m
}

func (m material) config() *tls.Config {
	config := &tls.Config{RootCAs: m.roots}
	if m.pair != nil {
		config.Certificates = []tls.Certificate{*m.pair}
	}
	return config
}

// Config returns a new one for the next connection, from the files as they are now.
func (c *Certificates) Config() *tls.Config { return c.material().config() }

// Subject returns the distinguished name in the client's certificate as a broker spells it, or "" if there is none.
func (c *Certificates) Subject() string {
	pair := c.material().pair
	if pair == nil {
		return ""
	}
	return javaName(pair.Leaf.RawSubject)
}
