// Package kerberos logs in from a keytab, and signs HTTP requests with SPNEGO.
package kerberos

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"sync"

	"github.com/jcmturner/gokrb5/v8/client"
	krb5 "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
)

// Login is a Kerberos principal and the path of its keytab.
type Login struct {
	Principal string `yaml:"principal"`
	Keytab    string `yaml:"keytab"`
}

// clients caches one client per Login, so that a process requests each ticket once.
var clients sync.Map

// GetClient returns the cached client for l, which obtains and renews tickets on demand.
func (l Login) GetClient() (*client.Client, error) {
	if cached, ok := clients.Load(l); ok {
		return cached.(*client.Client), nil
	}
	path := cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")
	settings, err := krb5.Load(path)
	// UnsupportedDirective is not fatal: gokrb5 skips the directive.
	if _, skipped := err.(krb5.UnsupportedDirective); err != nil && !skipped { //nolint:errorlint // It is never wrapped.
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	text, err := os.ReadFile(l.Keytab)
	if err != nil {
		return nil, err
	}
	keys := keytab.New()
	// The Unmarshal error is discarded because it contains key material.
	if keys.Unmarshal(text) != nil {
		return nil, fmt.Errorf("%s is not a valid keytab file", l.Keytab)
	}
	name, realm := types.ParseSPNString(l.Principal)
	// Active Directory does not negotiate FAST.
	newClient := client.NewWithKeytab(name.PrincipalNameString(), realm, keys, settings, client.DisablePAFXFAST(true))
	if err := newClient.Login(); err != nil {
		return nil, fmt.Errorf("logging in as %s with %s: %w", l.Principal, l.Keytab, err)
	}
	cached, loaded := clients.LoadOrStore(l, newClient)
	if loaded {
		newClient.Destroy()
	}
	return cached.(*client.Client), nil
}

// SignRequest adds a SPNEGO header with a service ticket for the host name in request.URL.
func (l Login) SignRequest(request *http.Request) error {
	kerberosClient, err := l.GetClient()
	if err != nil {
		return err
	}
	return spnego.SetSPNEGOHeader(kerberosClient, request, "HTTP/"+request.URL.Hostname())
}
