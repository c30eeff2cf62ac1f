// Package mapreduce reimplements the job submission of Hadoop's Java client without a JVM, and tunes
// job properties to the job's size.
package mapreduce

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"heddle/internal/hadoop/yarn"
	"heddle/internal/rest"
	"heddle/internal/textfile"
)

// maxSubstitutions is Hadoop's limit on variable expansions in one property value.
const maxSubstitutions = 20

const maxSiteBytes = 8 << 20

var variablePattern = regexp.MustCompile(`\$\{[^}$ ]+\}`)

// Properties is a Hadoop configuration.
type Properties map[string]string

type configurationFile struct {
	XMLName  xml.Name   `xml:"configuration"`
	Includes []include  `xml:"http://www.w3.org/2001/XInclude include"`
	Property []property `xml:"property"`
}

type include struct {
	File string `xml:"href,attr"`
}

type property struct {
	Name  string `xml:"name"`
	Value string `xml:"value"`
	Final string `xml:"final,omitempty"`
}

// WithOverrides returns a copy of p merged with others. Later maps take precedence.
func (p Properties) WithOverrides(others ...map[string]string) Properties {
	result := Properties{}
	maps.Copy(result, p)
	for _, other := range others {
		maps.Copy(result, other)
	}
	return result
}

// EncodeXML returns a Hadoop configuration file in which p overrides the properties of the files in includes.
func (p Properties) EncodeXML(includes ...string) []byte {
	var file configurationFile
	for _, name := range includes {
		file.Includes = append(file.Includes, include{name})
	}
	for _, name := range slices.Sorted(maps.Keys(p)) {
		file.Property = append(file.Property, property{Name: name, Value: p[name]})
	}
	text, _ := xml.MarshalIndent(file, "", "  ") // Strings always encode.
	return append(text, '\n')
}

// GetString returns property name with its ${variable} references expanded, or fallback if it is empty.
func (p Properties) GetString(name, fallback string) string {
	value := strings.TrimSpace(p[name])
	if value == "" {
		return fallback
	}
	for range maxSubstitutions {
		matches := variablePattern.FindAllStringIndex(value, -1)
		i := slices.IndexFunc(matches, func(bounds []int) bool { return p[value[bounds[0]+2:bounds[1]-1]] != "" })
		if i < 0 {
			break
		}
		start, end := matches[i][0], matches[i][1]
		value = value[:start] + p[value[start+2:end-1]] + value[end:]
	}
	return value
}

// intReader parses integer properties and stores the first parse error in err.
type intReader struct {
	Properties
	err error
}

func (n *intReader) getInt(name string, fallback int64) int64 {
	text := n.GetString(name, strconv.FormatInt(fallback, 10))
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil && n.err == nil {
		n.err = PermanentErrorf("%s: %q is not an integer", name, text)
	}
	return value
}

// Site is a cluster's configuration from its *-site.xml files.
type Site struct {
	Properties
	// final contains the properties marked <final>, which a job cannot override.
	final Properties
	// hasIncludes is true if a site file uses XInclude, which ReadSite does not resolve.
	hasIncludes bool
}

// ListSiteFiles returns the names of the site configuration files in load order.
func ListSiteFiles() []string {
	return []string{"core-site.xml", "hdfs-site.xml", "yarn-site.xml", "mapred-site.xml"}
}

// ReadSite reads the site files in a configuration directory.
func ReadSite(dir string) (Site, error) {
	site, found := Site{Properties: Properties{}, final: Properties{}}, false
	for _, name := range ListSiteFiles() {
		text, err := textfile.ReadFile(filepath.Join(dir, name), maxSiteBytes)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return site, err
		}
		var file configurationFile
		if err := xml.Unmarshal(text, &file); err != nil {
			return site, fmt.Errorf("%s: %w", filepath.Join(dir, name), err)
		}
		found, site.hasIncludes = true, site.hasIncludes || len(file.Includes) > 0
		for _, p := range file.Property {
			name := resolveDeprecatedName(strings.TrimSpace(p.Name))
			site.Properties[name] = p.Value
			if strings.TrimSpace(p.Final) == "true" {
				site.final[name] = p.Value
			}
		}
	}
	if !found {
		return site, fmt.Errorf("directory %s contains no Hadoop site file, such as core-site.xml", dir)
	}
	return site, nil
}

// NewHistoryClient returns a client for the site's JobHistory server, or nil if no address is configured.
func (s Site) NewHistoryClient(sign rest.Signer) *yarn.HistoryClient {
	scheme, key := "http://", "mapreduce.jobhistory.webapp.address"
	if s.GetString("mapreduce.jobhistory.http.policy", "") == "HTTPS_ONLY" {
		scheme, key = "https://", "mapreduce.jobhistory.webapp.https.address"
	}
	if address := s.GetString(key, ""); address != "" {
		return yarn.NewHistoryClient(scheme+address, nil, sign)
	}
	return nil
}

// mergeJobProperties returns the site properties overridden by jobProperties, except for the final ones.
func (s Site) mergeJobProperties(jobProperties map[string]string) Properties {
	return s.WithOverrides(jobProperties, s.final)
}

// PermanentError is an error in a job's specification or input that a retry cannot fix.
type PermanentError struct{ error }

func (m PermanentError) Unwrap() error { return m.error }

// PermanentErrorf returns a PermanentError formatted like fmt.Errorf.
func PermanentErrorf(format string, args ...any) error {
	return PermanentError{fmt.Errorf(format, args...)}
}

// deprecatedNames maps each Hadoop 1 property name, which Hadoop still accepts, to its current name. It covers the properties that Heddle uses.
var deprecatedNames = map[string]string{
	"fs.default.name":                        "fs.defaultFS",
	"mapred.job.name":                        "mapreduce.job.name",
	"mapred.job.queue.name":                  "mapreduce.job.queuename",
	"mapred.job.priority":                    "mapreduce.job.priority",
	"mapred.map.tasks":                       "mapreduce.job.maps",
	"mapred.reduce.tasks":                    reduceCountProperty,
	"mapred.job.map.memory.mb":               "mapreduce.map.memory.mb",
	"mapred.job.reduce.memory.mb":            "mapreduce.reduce.memory.mb",
	"mapred.map.child.java.opts":             "mapreduce.map.java.opts",
	"mapred.reduce.child.java.opts":          "mapreduce.reduce.java.opts",
	"mapred.map.child.env":                   "mapreduce.map.env",
	"mapred.reduce.child.env":                "mapreduce.reduce.env",
	"mapred.map.max.attempts":                "mapreduce.map.maxattempts",
	"mapred.reduce.max.attempts":             "mapreduce.reduce.maxattempts",
	"mapred.min.split.size":                  "mapreduce.input.fileinputformat.split.minsize",
	"mapred.max.split.size":                  "mapreduce.input.fileinputformat.split.maxsize",
	"mapred.reduce.slowstart.completed.maps": "mapreduce.job.reduce.slowstart.completedmaps",
}

func resolveDeprecatedName(name string) string { return cmp.Or(deprecatedNames[name], name) }

// ResolveDeprecatedNames returns jobProperties under their current names, so that they override Heddle's and the site's values.
func ResolveDeprecatedNames(jobProperties map[string]string) Properties {
	p := Properties{}
	for name, value := range jobProperties {
		if _, both := jobProperties[resolveDeprecatedName(name)]; !both || name == resolveDeprecatedName(name) {
			p[resolveDeprecatedName(name)] = value
		}
	}
	return p
}
