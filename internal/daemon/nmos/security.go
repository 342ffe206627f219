package nmos

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/internal/usage"
)

// renewalInterval is the least time between two readings of the certificate.
const renewalInterval = 10 * time.Second

// security has the TLS settings of the APIs and of the registry's client. Both are nil without nmos.tls.
type security struct {
	server, client *tls.Config
}

func (s security) scheme() string {
	if s.server != nil {
		return "https"
	}
	return "http"
}

func loadSecurity(files *config.TLS) (security, error) {
	if files == nil {
		return security{}, nil
	}
	own := &certificate{files: *files, renewal: rate.Sometimes{Interval: renewalInterval}}
	if err := own.load(); err != nil {
		return security{}, usage.Wrong(fmt.Errorf("nmos.tls: %w", err))
	}
	s := security{
		server: &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: own.get},
		client: &tls.Config{MinVersion: tls.VersionTLS12},
	}
	if files.CA == "" {
		return s, nil
	}
	authorities, err := readPEM(files.CA)
	if err != nil {
		return security{}, usage.Wrong(fmt.Errorf("nmos.tls: %w", err))
	}
	s.client.RootCAs = x509.NewCertPool()
	if !s.client.RootCAs.AppendCertsFromPEM(authorities) {
		return security{}, usage.Wrong(fmt.Errorf("nmos.tls: %s has no certificate: give ca as a PEM file", files.CA))
	}
	return s, nil
}

// certificate follows its files, so that a renewal needs no restart.
type certificate struct {
	files   config.TLS
	current atomic.Pointer[tls.Certificate]
	renewal rate.Sometimes
}

func (c *certificate) load() error {
	chain, err := readPEM(c.files.Cert)
	if err != nil {
		return err
	}
	key, err := readPEM(c.files.Key)
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return fmt.Errorf("%s and %s: %w; give a certificate and its key as PEM files, with no passphrase", c.files.Cert, c.files.Key, err)
	}
	c.current.Store(&pair)
	return nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.renewal.Do(func() { _ = c.load() }) // while the files are half replaced, the old pair serves
	return c.current.Load(), nil
}

func readPEM(path string) ([]byte, error) {
	data, err := textfile.Read(path)
	return []byte(textfile.Decode(data)), err
}
