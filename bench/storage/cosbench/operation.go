package cosbench

import (
	"cmp"
	"strconv"
	"strings"
)

func (r *parser) parseOperation(e *element, s scope) Operation {
	kind := e.getLowercaseAttribute("type")
	if (Operation{Type: kind}).IsBulk() {
		return r.parseBulkOperation(e, s, kind)
	}
	r.checkCondition(containsWord("read write delete list filewrite", kind), e, "type %q is not read, write, delete, list or filewrite", kind)
	op := r.parseCommonConfig(e, s, kind)
	r.checkCondition(kind == List || op.Containers.Len() > 0, e, "config key containers is required")
	switch kind {
	case List:
		r.checkCondition(op.Containers.Len() > 0 || op.Objects.Len() == 0, e, "config key objects requires containers")
	case FileWrite:
		op.Objects, op.Files = Names{}, s.config["files"]
		op.FileSelection, _, _ = strings.Cut(strings.ToLower(cmp.Or(s.config["fileselection"], Sequence)), "(")
		r.checkCondition(op.Files != "", e, "config key files is required")
		r.checkCondition(containsWord("u r s", op.FileSelection), e, "fileselection must be u, r or s")
	default:
		r.checkCondition(op.Objects.Len() > 0, e, "config key objects is required")
	}
	if kind == Write {
		op.Sizes = r.parseSizesConfig(e, s)
	}
	return op
}

func (r *parser) parseCommonConfig(e *element, s scope, kind string) Operation {
	content := strings.ToLower(cmp.Or(s.config["content"], "random"))
	r.checkCondition(containsWord("random zero", content), e, "content must be random or zero")
	op := Operation{
		Type: kind, Name: cmp.Or(s.config["name"], kind), Ratio: 100,
		Containers: r.parseNames(e, s, "containers", "mycontainers"), Objects: r.parseNames(e, s, "objects", "myobjects"),
		HashCheck: r.parseBoolConfig(e, s, "hashcheck", false), Chunked: r.parseBoolConfig(e, s, "chunked", false), Zeros: content == "zero",
	}
	// Swift would parse the text after a "/" as a prefix of the object name.
	r.checkCondition(!strings.Contains(op.Containers.Prefix+op.Containers.Suffix, "/"), e, `cprefix and csuffix must not contain "/"`)
	return op
}

func (r *parser) parseBulkOperation(e *element, s scope, kind string) Operation {
	op := r.parseCommonConfig(e, s, kind)
	r.checkCondition(op.Containers.Len() > 0, e, "config key containers is required")
	r.checkCondition(op.Objects.Len() > 0 || kind == Init || kind == Dispose, e, "config key objects is required")
	for _, names := range []*Names{&op.Containers, &op.Objects} {
		r.checkCondition(names.Kind != Uniform && names.Kind != Histogram, e, "%s requires a range such as r(1,100), not %s(...)", kind, names.Kind)
		if names.Kind == Range && names.Spans[0].High == 0 {
			names.Spans = nil
		}
	}
	key := "deletecontainer"
	if op.IsBulkWrite() {
		key = "createcontainer"
		if op.Objects.Len() > 0 && (kind == Prepare || s.config["sizes"] != "") {
			op.Sizes = r.parseSizesConfig(e, s)
		}
	}
	op.WithContainers = r.parseBoolConfig(e, s, key, kind == Init || kind == Dispose || e.name == "operation")
	return op
}

func (r *parser) applyDivision(e *element, op *Operation, division string, workers int) {
	r.checkCondition(containsWord("none container object", division), e, "division %q is not none, container or object", division)
	names := &op.Containers
	if division == "object" {
		names = &op.Objects
	}
	if division == "none" || names.Kind == Constant || names.Kind == Sequence || names.Len() == 0 {
		return
	}
	r.checkCondition(names.Kind != Histogram, e, "a histogram cannot be divided among workers")
	r.checkCondition(names.Len() >= int64(workers), e, "%d %ss cannot be divided among %d workers", names.Len(), division, workers)
	names.Divided = true
}

func (r *parser) parseNames(e *element, s scope, key, prefix string) Names {
	if s.config[key] == "" {
		return Names{}
	}
	selector, err := parseSelector(s.config[key])
	r.checkCondition(err == nil, e, "%s=%s: %v", key, s.config[key], err)
	if customPrefix, ok := s.config[key[:1]+"prefix"]; ok {
		prefix = customPrefix
	}
	return Names{selector, prefix, s.config[key[:1]+"suffix"]}
}

func (r *parser) parseSizesConfig(e *element, s scope) Sizes {
	r.checkCondition(s.config["sizes"] != "", e, "config key sizes is required")
	sizes, err := parseSizes(s.config["sizes"])
	r.checkCondition(err == nil, e, "sizes=%s: %v", s.config["sizes"], err)
	return sizes
}

func (r *parser) parseBoolConfig(e *element, s scope, key string, defaultValue bool) bool {
	if s.config[key] == "" {
		return defaultValue
	}
	value, err := strconv.ParseBool(strings.ToLower(s.config[key]))
	r.checkCondition(err == nil, e, "%s must be true or false", key)
	return value
}
