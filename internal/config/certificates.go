package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"
)

// certificates reads a server's settings _CA_FILE, _CERT_FILE and _KEY_FILE. It returns nil if none is set.
func (v *validator) certificates(server, caFile, certFile, keyFile string) *tls.Config {
	if caFile+certFile+keyFile == "" {
		return nil
	}
	config := &tls.Config{}
	if caFile != "" {
		config.RootCAs = x509.NewCertPool()
		if strings.Contains(caFile, "-----BEGIN") { // a key may be among it
			v.fail("%s%s_CA_FILE must name a file, not hold its content", Prefix, server)
		} else if pem, err := os.ReadFile(caFile); err != nil {
			v.wrong(server+"_CA_FILE", caFile, err.Error())
		} else if !config.RootCAs.AppendCertsFromPEM(pem) {
			v.wrong(server+"_CA_FILE", caFile, "it holds no certificate in PEM")
		}
	}
	if certFile+keyFile != "" {
		certificate, err := tls.LoadX509KeyPair(certFile, cmp.Or(keyFile, certFile))
		if err != nil {
			// The error could show a key that was given in place of its path.
			v.fail("%[1]s_CERT_FILE and %[1]s_KEY_FILE must name readable files with a certificate and its key, in PEM", Prefix+server)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config
}
