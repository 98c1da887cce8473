package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

type jsonParser struct {
	*file
	decoder *json.Decoder
	text    []byte
	offset  int // how far lines have been counted
	line    int
}

func (f *file) parseJSON(text []byte) ([]*Value, error) {
	text = bytes.TrimRight(text, " \t\r\n")
	p := jsonParser{file: f, decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	p.decoder.UseNumber()
	var values []*Value
	for p.offset < len(text) {
		v, err := p.value(nil, "")
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, nil
}

func (p *jsonParser) token() (json.Token, error) {
	token, err := p.decoder.Token()
	end := int(p.decoder.InputOffset())
	p.line += bytes.Count(p.text[p.offset:end], []byte("\n"))
	p.offset = end
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, p.invalid(p.line, "the JSON ends too soon")
	case err != nil:
		return nil, p.invalid(p.line, "not valid JSON: %w%s", err, jsonHint(p.text[end:]))
	}
	return token, nil
}

// jsonHint explains the usual mistakes in JSON that was typed, given the text at fault.
func jsonHint(rest []byte) string {
	switch first := bytes.Runes(rest[:min(len(rest), 4)]); string(first[:min(len(first), 1)]) {
	case "/", "#":
		return "; JSON has no comments"
	case "}", "]":
		return "; look for a comma or a bracket too many"
	case "'", "“", "”", "‘":
		return `; strings take straight double quotes (")`
	}
	return ""
}

func (p *jsonParser) value(parent *Value, key string) (*Value, error) {
	token, err := p.token()
	if err != nil {
		return nil, err
	}
	switch token {
	case nil:
		return p.add(parent, key, p.line, null, "")
	case json.Delim('{'):
		return p.container(parent, key, object)
	case json.Delim('['):
		return p.container(parent, key, list)
	}
	return p.add(parent, key, p.line, scalar, fmt.Sprint(token))
}

func (p *jsonParser) container(parent *Value, key string, shape shape) (*Value, error) {
	v, err := p.add(parent, key, p.line, shape, "")
	if err != nil {
		return nil, err
	}
	for p.decoder.More() {
		var name json.Token = ""
		if shape == object {
			if name, err = p.token(); err != nil {
				return nil, err
			}
		}
		if _, err := p.value(v, fmt.Sprint(name)); err != nil {
			return nil, err
		}
	}
	if _, err = p.token(); err == nil && shape == object {
		_, err = distinctKeys(v)
	}
	return v, err
}
