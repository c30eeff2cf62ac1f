package cosbench

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"
)

// element is an XML element. Its name and its attributes' names are in lower case.
type element struct {
	name       string
	line       int
	attributes map[string]string
	children   []*element
}

// schemas holds the space-separated child and attribute names allowed in each element. "" is the document.
var schemas = map[string]struct{ children, attributes string }{
	"":          {"workload", ""},
	"workload":  {"auth storage workflow", "name description trigger config"},
	"workflow":  {"workstage", "config"},
	"workstage": {"auth storage work", "name closuredelay trigger config"},
	"work":      {"auth storage operation", "name type workers interval division runtime rampup rampdown totalops totalbytes afr driver config"},
	"operation": {"", "type ratio division config id"},
	"auth":      {"", "type config"},
	"storage":   {"", "type config"},
}

func containsWord(words, word string) bool { return slices.Contains(strings.Fields(words), word) }

// parseXML returns the root element. If the file had a byte order mark, text must already be decoded to UTF-8.
func (r *parser) parseXML(text io.Reader) (*element, error) {
	decoder := xml.NewDecoder(text)
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if strings.EqualFold(label, "utf-16") {
			return input, nil
		}
		return charset.NewReaderLabel(label, input)
	}
	stack := []*element{{}}
	for {
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return nil, formatSyntaxError(syntax)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			e, err := r.addChild(stack[len(stack)-1], token, line)
			if err != nil {
				return nil, err
			}
			stack = append(stack, e)
		case xml.EndElement:
			stack = stack[:len(stack)-1]
		}
	}
	if len(stack[0].children) != 1 {
		return nil, fmt.Errorf("found %d <workload> elements, expected 1", len(stack[0].children))
	}
	return stack[0].children[0], nil
}

func formatSyntaxError(err *xml.SyntaxError) error {
	cause := err.Msg
	switch {
	case strings.Contains(cause, "unescaped <"):
		cause = `an attribute contains "<": replace the placeholder, or write &lt;`
	case strings.Contains(cause, "character entity"):
		// err.Msg quotes the entity, which may be part of a password.
		cause = `unescaped "&": write &amp;`
	}
	return fmt.Errorf("line %d: not well-formed XML: %s", err.Line, cause)
}

func (r *parser) addChild(parent *element, start xml.StartElement, line int) (*element, error) {
	e := &element{name: strings.ToLower(start.Name.Local), line: line, attributes: map[string]string{}}
	if allowed := schemas[parent.name].children; !containsWord(allowed, e.name) {
		if parent.name == "" {
			return nil, fmt.Errorf("line %d: root element is <%s>, expected COSBench's <workload>", line, e.name)
		}
		return nil, fmt.Errorf("line %d: <%s> is not allowed in <%s>, allowed children: %s", line, e.name, parent.name, cmp.Or(allowed, "no element"))
	}
	for _, attribute := range start.Attr {
		name := strings.ToLower(attribute.Name.Local)
		if _, isDuplicate := e.attributes[name]; isDuplicate {
			return nil, fmt.Errorf("line %d: <%s> has duplicate attribute %s", line, e.name, name)
		}
		if !containsWord(schemas[e.name].attributes, name) {
			r.addWarning(e, "attribute %s has no effect", attribute.Name.Local)
		}
		e.attributes[name] = strings.TrimSpace(attribute.Value)
	}
	if e.attributes["trigger"] != "" {
		r.addWarning(e, "attribute trigger is not executed")
	}
	parent.children = append(parent.children, e)
	return e, nil
}

func (e *element) findChildren(name string) []*element {
	return slices.DeleteFunc(slices.Clone(e.children), func(child *element) bool { return child.name != name })
}

func (e *element) getLowercaseAttribute(name string) string {
	return strings.ToLower(e.attributes[name])
}
