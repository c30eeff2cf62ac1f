// Package pki issues and loads the certificates for mutual TLS between Heddle's processes.
package pki

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// Identity is a certificate's common name, and the base name of its file.
type Identity string

// Coordinator may resize VMs, Submitter may submit and kill jobs, and Operator has read-only access.
const (
	Coordinator Identity = "coordinator"
	Operator    Identity = "operator"
	Submitter   Identity = "submitter"
	caIdentity  Identity = "ca-key"
)

const (
	caCertificateFile = "ca.pem"
	validityYears     = 10
)

// NewAgentIdentity returns the identity of host's agent.
func NewAgentIdentity(host string) Identity { return Identity("agent-" + host) }

func (i Identity) getFilePath(dir string) string { return filepath.Join(dir, string(i)+".pem") }

// IssueCertificates writes the certificates missing from dir, and never overwrites one.
func IssueCertificates(dir string, hosts []string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if isFileMissing(filepath.Join(dir, caCertificateFile)) {
		certificate, err := issueCertificate(dir, caIdentity, nil)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, caCertificateFile), certificate, 0o644); err != nil {
			return err
		}
	}
	signer, err := tls.LoadX509KeyPair(caIdentity.getFilePath(dir), caIdentity.getFilePath(dir))
	if err != nil {
		return fmt.Errorf("%w: issue certificates on the machine that has ca-key.pem", err)
	}
	identities := []Identity{Coordinator, Operator, Submitter}
	for _, host := range hosts {
		identities = append(identities, NewAgentIdentity(host))
	}
	for _, identity := range identities {
		if isFileMissing(identity.getFilePath(dir)) {
			if _, err := issueCertificate(dir, identity, &signer); err != nil {
				return err
			}
		}
	}
	return nil
}

func isFileMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func issueCertificate(dir string, identity Identity, signer *tls.Certificate) ([]byte, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: string(identity)}, DNSNames: []string{string(identity)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(validityYears, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if signer == nil {
		template.IsCA, template.KeyUsage = true, x509.KeyUsageCertSign
		signer = &tls.Certificate{Leaf: template, PrivateKey: private}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, public, signer.PrivateKey)
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return nil, err
	}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	keyAndCertificate := append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), certificate...)
	return certificate, os.WriteFile(identity.getFilePath(dir), keyAndCertificate, 0o600)
}

// LoadTLSConfig returns a configuration that presents the certificate of self and accepts only peers signed by the same CA.
func LoadTLSConfig(dir string, self Identity) (*tls.Config, error) {
	keyPair, err := tls.LoadX509KeyPair(self.getFilePath(dir), self.getFilePath(dir))
	if err != nil {
		return nil, fmt.Errorf(`certificate of %s: %w: issue it with "heddle certs" and copy it to this machine`, self, err)
	}
	text, err := os.ReadFile(filepath.Join(dir, caCertificateFile))
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s contains no PEM certificate", filepath.Join(dir, caCertificateFile))
	}
	return &tls.Config{
		Certificates: []tls.Certificate{keyPair}, RootCAs: pool, ClientCAs: pool,
		ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS13,
	}, nil
}

// WithServerIdentity returns a copy of tlsConfig that accepts only the certificate of server.
func WithServerIdentity(tlsConfig *tls.Config, server Identity) *tls.Config {
	clientConfig := tlsConfig.Clone()
	clientConfig.ServerName = string(server)
	return clientConfig
}

// RequireIdentity responds with 403 unless the client certificate's common name is caller.
func RequireIdentity(caller Identity, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.TLS == nil || len(r.TLS.VerifiedChains) == 0 || r.TLS.VerifiedChains[0][0].Subject.CommonName != string(caller) {
			http.Error(w, fmt.Sprintf("this endpoint requires the %s's certificate", caller), http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
