package doctor

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"heddle/internal/config"
	"heddle/internal/pki"
)

const (
	caKeyFile              = "ca-key.pem"
	expiryWarningPeriod    = 30 * 24 * time.Hour
	fixCopyCertificate     = `run "heddle certs" where ca-key.pem is, and copy ca.pem and this machine's own file here`
	fixReissueCertificates = `empty the directory, run "heddle certs", and give every machine its new files`
)

// checkCertificates returns any valid local certificate, since each has read access to every daemon, or nil.
// hasCoordinatorKey is true if coordinator.pem exists, so the coordinator may run on this machine.
func checkCertificates(s *section, d *config.Deployment) (validConfig *tls.Config, hasCoordinatorKey bool) {
	identities := []pki.Identity{pki.Operator, pki.Submitter, pki.Coordinator}
	for _, name := range d.ListAgentNames() {
		identities = append(identities, pki.NewAgentIdentity(name))
	}
	issuer := checkKeyFile(s, filepath.Join(d.Certificates, caKeyFile))
	hostname, _ := os.Hostname() // On error, hostname is empty and matches no agent identity.
	var validFiles, remoteFiles []string
	for _, identity := range identities {
		name := string(identity) + ".pem"
		path := filepath.Join(d.Certificates, name)
		switch {
		case checkKeyFile(s, path):
			hasCoordinatorKey = hasCoordinatorKey || identity == pki.Coordinator
			if tlsConfig := checkCertificate(s, d.Certificates, identity, path); tlsConfig != nil {
				validConfig, validFiles = tlsConfig, append(validFiles, name)
			}
		case identity == pki.Submitter && !slices.ContainsFunc(d.Clusters, func(c config.Cluster) bool { return c.Jobs != nil }):
		case issuer || identity == pki.NewAgentIdentity(hostname):
			s.addFinding(Problem, fixCopyCertificate, "%s is missing", path)
		default:
			remoteFiles = append(remoteFiles, name)
		}
	}
	if validConfig == nil {
		s.addFinding(Problem, fixCopyCertificate, "%s has no certificate that this user can use", d.Certificates)
		return validConfig, hasCoordinatorKey
	}
	s.addFinding(OK, "", "valid: %s", strings.Join(validFiles, ", "))
	if len(remoteFiles) > 0 {
		s.addFinding(Unchecked, "run this on their machines too", "not on this machine: %s", strings.Join(remoteFiles, ", "))
	}
	return validConfig, hasCoordinatorKey
}

// checkKeyFile reports whether path exists, and adds a Problem if it is world-readable or world-writable.
func checkKeyFile(s *section, path string) bool {
	info, err := os.Stat(path)
	if err == nil && info.Mode().Perm()&0o006 != 0 {
		s.addFinding(Problem, "chmod o-rw "+path, "the key in %s is open to every user", path)
	}
	return err == nil
}

// checkCertificate returns the TLS configuration for identity, or nil if its certificate is unreadable or invalid.
func checkCertificate(s *section, dir string, identity pki.Identity, path string) *tls.Config {
	tlsConfig, err := pki.LoadTLSConfig(dir, identity)
	if errors.Is(err, fs.ErrPermission) {
		s.addFinding(Unchecked, "run this as the file's owner", "this user may not read %s or ca.pem", path)
		return nil
	}
	if err != nil {
		s.addErrors(err, fixCopyCertificate)
		return nil
	}
	leaf := tlsConfig.Certificates[0].Leaf
	_, err = leaf.Verify(x509.VerifyOptions{Roots: tlsConfig.RootCAs, DNSName: string(identity)})
	switch expiryDate := leaf.NotAfter.Format(time.DateOnly); {
	case time.Now().After(leaf.NotAfter):
		s.addFinding(Problem, fixReissueCertificates, "%s expired on %s", path, expiryDate)
	case time.Now().Before(leaf.NotBefore):
		s.addFinding(Problem, "set the clock, here or where it was made", "%s is not valid until %s", path, leaf.NotBefore.Format(time.RFC3339))
	case err != nil:
		s.addFinding(Problem, fixCopyCertificate, "%s is not what the authority in ca.pem issued to %s: %v", path, identity, err)
	case time.Until(leaf.NotAfter) < expiryWarningPeriod:
		s.addFinding(Warning, fixReissueCertificates, "%s expires on %s", path, expiryDate)
	}
	if err != nil {
		return nil
	}
	return tlsConfig
}
