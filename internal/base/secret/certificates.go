package secret

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
)

// Certificates are the authorities that a client trusts, and the certificate that it presents. A nil *Certificates
// trusts the system's authorities, and presents no certificate.
type Certificates struct {
	roots func() *x509.CertPool   // nil for the system's authorities
	pair  func() *tls.Certificate // nil for no client certificate
}

// Certificates follows three PEM files, any of which may have no path. Without a path for the key, the certificate's
// file must also hold the key. A new certificate and a new key take effect only once they match each other.
func (files *Files) Certificates(ca, cert, key File) (*Certificates, error) {
	var (
		c                 Certificates
		rootsErr, pairErr error
	)
	if ca.Path != "" {
		loader := &rootsLoader{file: ca}
		c.roots, rootsErr = follow(files, loader.load)
	}

	if cert.Path != "" {
		loader := &pairLoader{cert: cert, key: key}
		c.pair, pairErr = follow(files, loader.load)
	} else if key.Path != "" {
		pairErr = key.errorf("needs %s, the certificate that the key is for", cert.Setting)
	}
	return &c, errors.Join(rootsErr, pairErr)
}

// rootsLoader reads the authorities. It returns the same pool for as long as the file's text is the same.
type rootsLoader struct {
	file File

	text string // what pool was parsed from
	pool *x509.CertPool
}

func (l *rootsLoader) load() (*x509.CertPool, error) {
	text, err := l.file.readPEM()
	if err != nil {
		return nil, err
	}
	if l.pool != nil && text == l.text {
		return l.pool, nil
	}

	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(text)) {
		return nil, l.file.errorf("names a file that holds no certificate in PEM")
	}
	l.text = text
	l.pool = pool
	return pool, nil
}

// pairLoader reads a certificate and its key. It returns the same pair for as long as the files' text is the same.
type pairLoader struct {
	cert, key File

	certText, keyText string // what pair was parsed from
	pair              *tls.Certificate
}

func (l *pairLoader) load() (*tls.Certificate, error) {
	keyFile := l.key
	if keyFile.Path == "" {
		keyFile = l.cert
	}

	certText, err := l.cert.readPEM()
	if err != nil {
		return nil, err
	}
	keyText, err := keyFile.readPEM()
	if err != nil {
		return nil, err
	}
	if l.pair != nil && certText == l.certText && keyText == l.keyText {
		return l.pair, nil
	}

	if isEncryptedKey(keyText) {
		return nil, keyFile.errorf("names an encrypted key; `openssl pkey -in FILE -out key.pem` decrypts it")
	}
	pair, err := tls.X509KeyPair([]byte(certText), []byte(keyText))
	if err != nil {
		return nil, fmt.Errorf("%s and %s must name files with a certificate and its key, in PEM: %w",
			l.cert.Setting, l.key.Setting, err)
	}
	l.certText = certText
	l.keyText = keyText
	l.pair = &pair
	return l.pair, nil
}

func isEncryptedKey(pem string) bool {
	return strings.Contains(pem, "BEGIN ENCRYPTED PRIVATE KEY") || strings.Contains(pem, "Proc-Type: 4,ENCRYPTED")
}

// The first bytes of the files that users give in place of PEM.
const (
	jksMagic    = "\xfe\xed\xfe\xed"
	jceksMagic  = "\xce\xce\xce\xce"
	derSequence = "\x30"
)

// readPEM says how to convert a file in another format. It also refuses a file that is cut short, since the parsers
// would silently take just the blocks that are whole.
func (f File) readPEM() (string, error) {
	text, err := f.read()
	if err != nil {
		return "", err
	}

	switch blocks := strings.Count(text, "-----BEGIN "); {
	case strings.HasPrefix(text, jksMagic) || strings.HasPrefix(text, jceksMagic):
		return "", f.errorf("names a Java keystore (JKS), and needs PEM; " +
			"`keytool -importkeystore -srckeystore FILE -destkeystore store.p12`, " +
			"then `openssl pkcs12 -in store.p12 -nodes -out store.pem`, converts it")
	case blocks == 0 && strings.HasPrefix(text, derSequence):
		return "", f.errorf("names a PKCS #12 or DER file, and needs PEM; " +
			"`openssl pkcs12 -in FILE -nodes -out store.pem` converts the first, " +
			"and `openssl x509 -inform der` or `openssl pkey -inform der` the second")
	case blocks != strings.Count(text, "-----END "):
		return "", f.errorf("names a file that is cut short")
	}
	// Each file that went into a bundle may have brought a byte order mark.
	return strings.ReplaceAll(text, "\uFEFF", ""), nil
}

// snapshot is what the files hold at one moment. Two snapshots are equal unless a file has changed between them.
type snapshot struct {
	roots *x509.CertPool
	pair  *tls.Certificate
}

func (c *Certificates) snapshot() (s snapshot) {
	if c == nil {
		return s
	}
	if c.roots != nil {
		s.roots = c.roots()
	}
	if c.pair != nil {
		s.pair = c.pair()
	}
	return s
}

func (s snapshot) config() *tls.Config {
	config := &tls.Config{RootCAs: s.roots}
	if s.pair != nil {
		config.Certificates = []tls.Certificate{*s.pair}
	}
	return config
}

// Config returns a new TLS configuration for the next connection, from the files as they are now.
func (c *Certificates) Config() *tls.Config { return c.snapshot().config() }

// Subject returns the distinguished name in the client's certificate, as a Kafka broker spells it. It returns "" if
// there is no client certificate.
func (c *Certificates) Subject() string {
	pair := c.snapshot().pair
	if pair == nil {
		return ""
	}
	return javaName(pair.Leaf.RawSubject)
}
