package cosbench

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"heddle/internal/swift"
)

const (
	operationKeys = "name containers objects sizes cprefix csuffix oprefix osuffix hashcheck chunked content" +
		" createcontainer deletecontainer files fileselection histogram"
	serverKeys     = "auth_url url username password usertoken tenant_name tenname tenant_id region timeout policy token storage_url"
	maxConfigBytes = 8 << 10
)

// scope holds an element's inherited settings. config is merged by key; auth and storage are replaced as a unit.
type scope struct {
	config        map[string]string
	auth, storage serverConfig
}

type serverConfig struct {
	*element
	config map[string]string
}

func (r *parser) newScope(outer scope, e *element) scope {
	inner := scope{map[string]string{}, outer.auth, outer.storage}
	maps.Copy(inner.config, outer.config)
	maps.Copy(inner.config, r.parseConfig(e, operationKeys))
	for _, child := range e.children {
		switch child.name {
		case "auth":
			inner.auth = serverConfig{child, r.parseConfig(child, serverKeys)}
		case "storage":
			inner.storage = serverConfig{child, r.parseConfig(child, serverKeys)}
		}
	}
	return inner
}

// parseConfig parses the config attribute. Its warnings never quote auth or storage config, which may contain secrets.
func (r *parser) parseConfig(e *element, keys string) map[string]string {
	config := map[string]string{}
	if len(e.attributes["config"]) > maxConfigBytes {
		r.checkCondition(false, e, "attribute config exceeds the limit of %d bytes", maxConfigBytes)
		return config
	}
	for pair := range strings.SplitSeq(e.attributes["config"], ";") {
		key, value, ok := strings.Cut(pair, "=")
		switch key = strings.ToLower(strings.TrimSpace(key)); {
		case ok && containsWord(keys, key):
			config[key] = strings.TrimSpace(value)
		case !ok && key != "":
			r.addWarning(e, `config entry without "=" is ignored`)
		case ok && keys == operationKeys:
			r.addWarning(e, "config key %q has no effect", key)
		}
	}
	return config
}

func (r *parser) parseStorage(work *element, s scope) Storage {
	storage := Storage{Type: "none", Line: work.line, Timeout: 30 * time.Second}
	if auth := s.auth.config; s.auth.element != nil && containsWord("swauth keystone", s.auth.getLowercaseAttribute("type")) {
		storage.Credentials = swift.Credentials{
			AuthURL: swift.Address(cmp.Or(auth["auth_url"], auth["url"])), Version: swift.TempAuth,
			User: auth["username"], Key: swift.Secret(auth["password"]), Token: swift.Secret(auth["usertoken"]),
			Project: cmp.Or(auth["tenant_name"], auth["tenname"]), ProjectID: auth["tenant_id"], Region: auth["region"],
		}
		if s.auth.getLowercaseAttribute("type") == "keystone" {
			storage.Credentials.Version = swift.KeystoneV2
		}
	}
	if e, config := s.storage.element, s.storage.config; e != nil {
		storage.Type, storage.Line = e.getLowercaseAttribute("type"), e.line
		// Policy names of other storage types are invalid in Swift.
		if storage.Type == "swift" {
			storage.Policy = config["policy"]
		}
		milliseconds := r.parseInt(e, "timeout", config["timeout"], 0, 0, maxSeconds*1000)
		storage.Timeout = cmp.Or(time.Duration(milliseconds)*time.Millisecond, storage.Timeout)
		storage.Credentials.StorageURL = swift.Address(config["storage_url"])
		storage.Credentials.Token = cmp.Or(swift.Secret(config["token"]), storage.Credentials.Token)
	}
	return storage
}
