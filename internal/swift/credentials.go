package swift

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"

	"heddle/internal/textfile"
)

// maxBundleBytes limits the OS_CACERT file. It is far larger than a bundle of all public CAs.
const maxBundleBytes = 8 << 20

// Secret is a string that is redacted when printed or marshaled.
type Secret string

func (Secret) String() string { return "****" }

// MarshalText returns the redacted form, so that the secret is never serialized.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Address is a URL whose user info and query are removed when it is printed or marshaled.
type Address string

func (a Address) String() string {
	parsed, err := url.Parse(string(a))
	if err != nil {
		return "(not a URL)"
	}
	parsed.User, parsed.RawQuery = nil, ""
	return parsed.String()
}

// MarshalText returns the same redacted form as String.
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// Values of Credentials.Version.
const (
	TempAuth   = 1
	KeystoneV2 = 2
	KeystoneV3 = 3
)

// Credentials holds the Swift endpoint and the client's identity. If StorageURL and Token are both set, authentication is skipped.
type Credentials struct {
	AuthURL Address `json:"auth_url,omitempty"`
	// Version is the auth version, used if AuthURL has no version suffix.
	Version           int         `json:"-"`
	User              string      `json:"user,omitempty"`
	UserID            string      `json:"user_id,omitempty"`
	Key               Secret      `json:"key,omitempty"`
	Domain            string      `json:"domain,omitempty"`
	DomainID          string      `json:"domain_id,omitempty"`
	Project           string      `json:"project,omitempty"`
	ProjectID         string      `json:"project_id,omitempty"`
	ProjectDomain     string      `json:"project_domain,omitempty"`
	ProjectDomainID   string      `json:"project_domain_id,omitempty"`
	Application       string      `json:"application_credential,omitempty"`
	ApplicationID     string      `json:"application_credential_id,omitempty"`
	ApplicationSecret Secret      `json:"application_credential_secret,omitempty"`
	Region            string      `json:"region,omitempty"`
	Interface         string      `json:"interface,omitempty"`
	StorageURL        Address     `json:"storage_url,omitempty"`
	Token             Secret      `json:"token,omitempty"`
	TLS               *tls.Config `json:"-"`
}

// ApplyOverride returns c updated with override. An override with only an endpoint keeps the identity in c. One that also has a user
// or secret replaces c entirely, so that one user's password is never sent for another user.
func (c Credentials) ApplyOverride(override Credentials) Credentials {
	switch {
	case override.AuthURL == "" && override.StorageURL == "":
		return c
	case override.User != "" || override.UserID != "" || cmp.Or(override.Key, override.ApplicationSecret, override.Token) != "":
		return override
	}
	c.AuthURL, c.StorageURL, c.TLS = cmp.Or(override.AuthURL, c.AuthURL), override.StorageURL, override.TLS
	c.Version = cmp.Or(override.Version, c.Version)
	return c
}

// resolveAuthURL returns the auth URL and version. It appends /v3 to a Keystone AuthURL that has no version suffix.
func (c Credentials) resolveAuthURL() (address string, version int) {
	address = strings.TrimRight(string(c.AuthURL), "/")
	if match := regexp.MustCompile(`[^/]/v([123])(\.\d+)?$`).FindStringSubmatch(address); match != nil {
		version, _ = strconv.Atoi(match[1])
		return address, version
	}
	if c.Version > TempAuth {
		return address + "/v3", KeystoneV3
	}
	return address, TempAuth
}

// LoadCredentials reads entry cloud of clouds.yaml, or else the OS_* variables, or else ST_AUTH, ST_USER and ST_KEY.
// A non-empty authURL overrides their endpoint. If the user specified no endpoint it returns zero Credentials,
// so that the user's password is never sent to a server named only by a workload file.
func LoadCredentials(cloud, authURL string) (c Credentials, err error) {
	env := os.Getenv
	switch {
	case cloud != "":
		c, err = loadCloudCredentials(cloud)
	case env("OS_AUTH_URL")+env("OS_STORAGE_URL") != "",
		authURL != "" && env("ST_KEY") == "" && env("OS_PASSWORD")+env("OS_APPLICATION_CREDENTIAL_SECRET") != "":
		c, err = loadOpenRCCredentials(env)
	case env("ST_AUTH") != "" || authURL != "":
		c = Credentials{AuthURL: Address(env("ST_AUTH")), User: env("ST_USER"), Key: Secret(env("ST_KEY"))}
	}
	if authURL != "" {
		c.AuthURL, c.StorageURL = Address(authURL), ""
	}
	return c, err
}

func loadOpenRCCredentials(env func(string) string) (Credentials, error) {
	c := Credentials{
		AuthURL: Address(env("OS_AUTH_URL")), Version: KeystoneV3,
		User: env("OS_USERNAME"), UserID: env("OS_USER_ID"), Key: Secret(env("OS_PASSWORD")),
		Domain: env("OS_USER_DOMAIN_NAME"), DomainID: cmp.Or(env("OS_USER_DOMAIN_ID"), env("OS_DEFAULT_DOMAIN")),
		Project: cmp.Or(env("OS_PROJECT_NAME"), env("OS_TENANT_NAME")), ProjectID: cmp.Or(env("OS_PROJECT_ID"), env("OS_TENANT_ID")),
		ProjectDomain: env("OS_PROJECT_DOMAIN_NAME"), ProjectDomainID: env("OS_PROJECT_DOMAIN_ID"),
		Application: env("OS_APPLICATION_CREDENTIAL_NAME"), ApplicationID: env("OS_APPLICATION_CREDENTIAL_ID"),
		ApplicationSecret: Secret(env("OS_APPLICATION_CREDENTIAL_SECRET")),
		Region:            env("OS_REGION_NAME"), Interface: strings.TrimSuffix(cmp.Or(env("OS_INTERFACE"), env("OS_ENDPOINT_TYPE")), "URL"),
		StorageURL: Address(env("OS_STORAGE_URL")), Token: Secret(cmp.Or(env("OS_AUTH_TOKEN"), env("OS_TOKEN"))),
	}
	if path := env("OS_CACERT"); path != "" {
		pem, err := textfile.ReadFile(path, maxBundleBytes)
		if err != nil {
			return c, fmt.Errorf("OS_CACERT: %w", err)
		}
		c.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		if !c.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return c, fmt.Errorf("OS_CACERT: %s contains no PEM certificate", path)
		}
	}
	return c, nil
}

func loadCloudCredentials(name string) (Credentials, error) {
	auth, endpoint, tlsConfig, err := clouds.Parse(clouds.WithCloudName(name))
	if err != nil {
		return Credentials{}, fmt.Errorf("reading cloud %q of clouds.yaml: %w", name, err)
	}
	if auth.IdentityEndpoint == "" {
		return Credentials{}, fmt.Errorf("cloud %q of clouds.yaml has no auth_url", name)
	}
	c := Credentials{
		AuthURL: Address(auth.IdentityEndpoint), Version: KeystoneV3,
		User: auth.Username, UserID: auth.UserID, Key: Secret(auth.Password),
		Domain: auth.DomainName, DomainID: auth.DomainID, Project: auth.TenantName, ProjectID: auth.TenantID,
		Application: auth.ApplicationCredentialName, ApplicationID: auth.ApplicationCredentialID,
		ApplicationSecret: Secret(auth.ApplicationCredentialSecret), Token: Secret(auth.TokenID),
		Region: endpoint.Region, Interface: string(endpoint.Availability), TLS: tlsConfig,
	}
	// A clouds.yaml generated by Horizon omits the password. Use OS_PASSWORD only if OS_AUTH_URL is unset or matches this cloud.
	if envAuthURL := os.Getenv("OS_AUTH_URL"); envAuthURL == "" || strings.TrimRight(envAuthURL, "/") == strings.TrimRight(auth.IdentityEndpoint, "/") {
		c.Key = cmp.Or(c.Key, Secret(os.Getenv("OS_PASSWORD")))
	}
	if auth.Scope != nil {
		c.ProjectDomain, c.ProjectDomainID = auth.Scope.DomainName, auth.Scope.DomainID
	}
	return c, nil
}
