package manifest

import (
	"encoding/json/jsontext"
	"errors"
	"io"
	"strings"
)

var errNotJSON = errors.New("this is not valid JSON")

type jsonParser struct {
	decoder *jsontext.Decoder
	content string
	// line is that of the offset.
	offset, line int
}

func parseJSON(content string) (documents []node, _ error) {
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
			return nil, errorAt(lineAt(content, int(syntax.ByteOffset)), "%w: %s", errNotJSON, cause)
		}
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

func (p *jsonParser) value(depth int) (node, error) {
	token, err := p.decoder.ReadToken()
	if err != nil {
		return node{}, err
	}
	end := int(p.decoder.InputOffset())
	p.offset, p.line = end, p.line+strings.Count(p.content[p.offset:end], "\n")
	switch kind := token.Kind(); {
	case depth > maxDepth:
		return node{}, &Error{Position{Line: p.line}, errTooDeep}
	case kind == jsontext.KindBeginObject:
		return p.collection(mapping, jsontext.KindEndObject, depth)
	case kind == jsontext.KindBeginArray:
		return p.collection(sequence, jsontext.KindEndArray, depth)
	case kind == jsontext.KindString:
		return node{kind: str, text: unmask(token.String()), line: p.line}, nil
	}
	return node{kind: literal, text: token.String(), line: p.line}, nil
}

func (p *jsonParser) collection(kind nodeKind, end jsontext.Kind, depth int) (node, error) {
	whole := node{kind: kind, line: p.line}
	for p.decoder.PeekKind() != end {
		child, err := p.value(depth + 1)
		if key := child; err == nil && kind == mapping {
			child, err = p.value(depth + 1)
			child.key, child.line = key.text, key.line
		}
		if err != nil {
			return node{}, err
		}
		whole.children = append(whole.children, child)
	}
	_, err := p.decoder.ReadToken()
	if err == nil && kind == mapping {
		err = refuseRepeatedKeys(whole.children)
	}
	return whole, err
}
