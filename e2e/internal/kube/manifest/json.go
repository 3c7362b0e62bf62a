package manifest

import (
	"encoding/json/jsontext"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

var errNotJSON = errors.New("this is not valid JSON")

type jsonParser struct {
	decoder *jsontext.Decoder
	content string
	// line is that of the offset.
	offset, line int
}

func parseJSON(content string) (documents []*yaml.Node, _ error) {
	p := jsonParser{decoder: jsontext.NewDecoder(strings.NewReader(content), jsontext.AllowDuplicateNames(true)), content: content, line: 1}
	for {
		document, err := p.value(0)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			cause := "look for a stray or missing comma, quote or bracket"
			if errors.Is(err, io.ErrUnexpectedEOF) {
				cause = "it ends too early"
			}
			return nil, errorAt(text.LineAt(content, int(syntax.ByteOffset)), "%w: %s", errNotJSON, cause)
		}
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

// value builds the same nodes as [normalizer] does.
func (p *jsonParser) value(depth int) (*yaml.Node, error) {
	token, err := p.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	end := int(p.decoder.InputOffset())
	p.offset, p.line = end, p.line+strings.Count(p.content[p.offset:end], "\n")
	switch kind := token.Kind(); {
	case depth > maxDepth:
		return nil, errorAt(p.line, "%w", errTooDeep)
	case kind == jsontext.KindBeginObject:
		return p.collection(yaml.MappingNode, jsontext.KindEndObject, depth)
	case kind == jsontext.KindBeginArray:
		return p.collection(yaml.SequenceNode, jsontext.KindEndArray, depth)
	case kind == jsontext.KindString:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: strTag, Value: unmask(token.String()), Line: p.line}, nil
	}
	return literal(token.String(), p.line), nil
}

func (p *jsonParser) collection(kind yaml.Kind, end jsontext.Kind, depth int) (*yaml.Node, error) {
	n := &yaml.Node{Kind: kind, Line: p.line}
	for i := 0; p.decoder.PeekKind() != end; i++ {
		child, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		if kind == yaml.MappingNode && i%2 == 1 {
			child.Line = n.Content[i-1].Line
		}
		n.Content = append(n.Content, child)
	}
	if _, err := p.decoder.ReadToken(); err != nil {
		return nil, err
	}
	return n, checkUniqueKeys(n)
}
