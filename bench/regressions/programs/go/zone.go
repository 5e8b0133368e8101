// Package zone reads DNS zone files into records in wire format.
package zone

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

const (
	maxLabel = 63
	maxName  = 255
)

var errFields = errors.New("wrong number of fields")

// A Record is one resource record of class IN.
type Record struct {
	Name []byte
	TTL  uint32
	Type string
	Data []byte
}

type parser struct {
	origin  string
	ttl     uint32
	records []Record
}

// Parse reads a whole zone file.
func Parse(text string) ([]Record, error) {
	p := parser{origin: ".", ttl: 3600}
	for text != "" {
		indented := text[0] == ' ' || text[0] == '\t'
		fields, rest, err := entry(text)
		if err == nil && len(fields) > 0 {
			err = p.add(fields, indented)
		}
		if err != nil {
			return nil, fmt.Errorf("after %d records: %w", len(p.records), err)
		}
		text = rest
	}
	return p.records, nil
}

// entry splits off the fields up to the first line end outside parentheses.
func entry(text string) (fields []string, rest string, err error) {
	open := false
	for text != "" {
		size := 1
		switch c := text[0]; {
		case c == '\n' && !open:
			return fields, text[1:], nil
		case c == '(' || c == ')':
			if open == (c == '(') {
				return nil, "", errors.New("unbalanced parentheses")
			}
			open = !open
		case c == ';':
			size = strings.IndexByte(text, '\n')
			if size < 0 {
				size = len(text)
			}
		case c == '"':
			var field string
			if field, size, err = quoted(text); err != nil {
				return nil, "", err
			}
			fields = append(fields, field)
		case c > ' ':
			for size < len(text) && text[size] > ' ' && strings.IndexByte(`();"`, text[size]) < 0 {
				size++
			}
			fields = append(fields, text[:size])
		}
		text = text[size:]
	}
	if open {
		return nil, "", errors.New("unbalanced parentheses")
	}
	return fields, "", nil
}

func quoted(text string) (string, int, error) {
	var field []byte
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			return string(field), i + 1, nil
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		field = append(field, text[i])
	}
	return "", 0, errors.New("unterminated string")
}

func (p *parser) add(fields []string, indented bool) (err error) {
	if !indented && strings.HasPrefix(fields[0], "$") {
		return p.directive(fields[0], fields[1:])
	}
	record := Record{TTL: p.ttl}
	if indented && len(p.records) > 0 {
		record.Name = p.records[len(p.records)-1].Name
	} else if record.Name, err = p.name(fields[0]); err != nil {
		return err
	} else {
		fields = fields[1:]
	}
	for ; len(fields) > 0; fields = fields[1:] {
		if ttl, err := strconv.ParseUint(fields[0], 10, 31); err == nil {
			record.TTL = uint32(ttl)
		} else if fields[0] != "IN" {
			break
		}
	}
	if len(fields) < 2 {
		return errFields
	}
	record.Type = strings.ToUpper(fields[0])
	if record.Data, err = p.data(record, fields[1:]); err == nil {
		p.records = append(p.records, record)
	}
	return err
}

func (p *parser) directive(word string, fields []string) error {
	switch {
	case word == "$ORIGIN" && len(fields) == 1:
		_, err := p.name(fields[0])
		p.origin = p.absolute(fields[0])
		return err
	case word == "$TTL" && len(fields) == 1:
		ttl, err := strconv.ParseUint(fields[0], 10, 31)
		p.ttl = uint32(ttl)
		return err
	}
	return fmt.Errorf("bad directive %q", word)
}

func (p *parser) absolute(name string) string {
	if name == "@" {
		return p.origin
	}
	if strings.HasSuffix(name, ".") {
		return name
	}
	return name + "." + strings.TrimPrefix(p.origin, ".")
}

func (p *parser) name(text string) ([]byte, error) {
	var wire []byte
	if text = p.absolute(text); text == "." {
		return []byte{0}, nil
	}
	for _, label := range strings.Split(text[:len(text)-1], ".") {
		if label == "" || len(label) > maxLabel {
			return nil, errors.New("bad label")
		}
		wire = append(append(wire, byte(len(label))), label...)
	}
	if len(wire) >= maxName {
		return nil, errors.New("name too long")
	}
	return append(wire, 0), nil
}

// pack encodes one field for each letter: n for a name, or a number's size in bytes.
func (p *parser) pack(layout string, fields []string) (data []byte, err error) {
	if len(fields) != len(layout) {
		return nil, errFields
	}
	for i, field := range fields {
		var part []byte
		if size := int(layout[i] - '0'); layout[i] == 'n' {
			part, err = p.name(field)
		} else {
			var number uint64
			number, err = strconv.ParseUint(field, 10, 8*size)
			part = binary.BigEndian.AppendUint64(nil, number)[8-size:]
		}
		if err != nil {
			return nil, err
		}
		data = append(data, part...)
	}
	return data, nil
}

// packWith is for the types that end in a blob, which spaces may split.
func (p *parser) packWith(layout string, fields []string, decode func(string) ([]byte, error)) ([]byte, error) {
	if len(fields) <= len(layout) {
		return nil, errFields
	}
	head, headErr := p.pack(layout, fields[:len(layout)])
	blob, blobErr := decode(strings.Join(fields[len(layout):], ""))
	return append(head, blob...), errors.Join(headErr, blobErr)
}

func (p *parser) data(record Record, fields []string) (data []byte, err error) {
	if fields[0] == `\#` {
		return p.opaque(fields[1:])
	}
	switch record.Type {
	case "A", "AAAA":
		address, err := netip.ParseAddr(fields[0])
		if err != nil || len(fields) > 1 || address.Is4() != (record.Type == "A") {
			return nil, errors.New("bad address")
		}
		return address.AsSlice(), nil
	case "NS", "CNAME", "PTR":
		return p.pack("n", fields)
	case "MX":
		return p.pack("2n", fields)
	case "SRV":
		return p.pack("222n", fields)
	case "SOA":
		return p.pack("nn44444", fields)
	case "DNSKEY":
		return p.packWith("211", fields, base64.StdEncoding.DecodeString)
	case "DS":
		if data, err = p.packWith("211", fields, hex.DecodeString); err != nil {
			return nil, err
		}
		return data, p.checkSigner(record.Name, data)
	case "TXT":
		for _, field := range fields {
			if len(field) > 255 {
				return nil, errors.New("string too long")
			}
			data = append(append(data, byte(len(field))), field...)
		}
		return data, nil
	}
	return nil, fmt.Errorf("unknown type %q", record.Type)
}

// opaque reads the form of RFC 3597: a length, then that many bytes in hex.
func (p *parser) opaque(fields []string) ([]byte, error) {
	data, err := p.packWith("2", fields, hex.DecodeString)
	if err != nil {
		return nil, err
	}
	if int(binary.BigEndian.Uint16(data)) != len(data)-2 {
		return nil, errors.New("wrong length")
	}
	return data[2:], nil
}

// checkSigner compares a DS record with the key that it names, if the zone has that key.
func (p *parser) checkSigner(name, ds []byte) error {
	for _, key := range p.records {
		if key.Type != "DNSKEY" || len(key.Data) < 5 || !bytes.Equal(key.Name, name) {
			continue
		}
		if keyTag(key.Data) == binary.BigEndian.Uint16(ds) && key.Data[3] != ds[2] {
			return errors.New("the key has another algorithm")
		}
	}
	return nil
}

func keyTag(key []byte) uint16 {
	sum := 0
	for i, b := range key {
		sum += int(b) << (8 * (1 - i%2))
	}
	return uint16(sum + sum>>16)
}
