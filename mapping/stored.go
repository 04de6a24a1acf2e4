package mapping

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// This file defines a stored format: later releases must read what it writes.
//
//	{"rule": "product", "keys": ["product:7", {"base64": "/wE="}],
//	 "ops": [{"form": "field", "key": "products", "arg": "7"}],
//	 "sweeps": [{"form": "unlink", "key": ["product:", {"shape": "integer"}]}]}
//
// Whatever is not understood is an error, since to skip it would drop work.

type storedInvalidation struct {
	Rule   string  `json:"rule"`
	Cache  string  `json:"cache,omitempty"`
	Secret bool    `json:"secret,omitempty"`
	Keys   Keys    `json:"keys,omitzero"`
	Ops    []Op    `json:"ops,omitempty"`
	Sweeps []Sweep `json:"sweeps,omitempty"`
}

// MarshalJSON stores everything but Final.
func (inv Invalidation) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedInvalidation{inv.Rule, inv.Cache, inv.Secret, inv.Keys, inv.Ops, inv.Sweeps})
}

// UnmarshalJSON refuses unknown fields, forms and shapes.
func (inv *Invalidation) UnmarshalJSON(data []byte) error {
	var s storedInvalidation
	if err := unmarshalStrict(data, &s); err != nil {
		return err
	}
	*inv = Invalidation{Rule: s.Rule, Cache: s.Cache, Secret: s.Secret, Keys: s.Keys, Ops: s.Ops, Sweeps: s.Sweeps}
	return nil
}

// MarshalJSON writes an array of strings, with {"base64": …} for keys that are not UTF-8.
func (k Keys) MarshalJSON() ([]byte, error) {
	out := append(make([]byte, 0, k.Size()+2), '[')
	for i := range k.Len() {
		if i > 0 {
			out = append(out, ',')
		}
		out = blob(k.At(i)).appendJSON(out)
	}
	return append(out, ']'), nil
}

// UnmarshalJSON reads what MarshalJSON writes.
func (k *Keys) UnmarshalJSON(data []byte) error {
	var keys []blob
	if err := json.Unmarshal(data, &keys); err != nil {
		return err
	}
	*k = KeysOf(convert[string](keys)...)
	return nil
}

type storedOp struct {
	Form Form  `json:"form"`
	Key  *blob `json:"key"`
	Arg  blob  `json:"arg,omitempty"`
}

// MarshalJSON keeps any bytes of Key and Arg.
func (op Op) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedOp{op.Form, new(blob(op.Key)), blob(op.Arg)})
}

// UnmarshalJSON refuses an unknown form.
func (op *Op) UnmarshalJSON(data []byte) error {
	var s storedOp
	if err := unmarshalStrict(data, &s); err != nil {
		return err
	}
	if !slices.Contains(opForms, s.Form) {
		return fmt.Errorf("unknown form of operation %q", s.Form)
	}
	if s.Key == nil {
		return errors.New("an operation has no key")
	}
	*op = Op{s.Form, string(*s.Key), string(s.Arg)}
	return nil
}

type storedSweep struct {
	Form  Form     `json:"form"`
	Key   *Pattern `json:"key"`
	Arg   Pattern  `json:"arg,omitzero"`
	Wider *Sweep   `json:"wider,omitempty"`
}

// MarshalJSON keeps the shape of each wildcard.
func (s Sweep) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedSweep{s.Form, &s.Key, s.Arg, s.Wider})
}

// UnmarshalJSON refuses an unknown form.
func (s *Sweep) UnmarshalJSON(data []byte) error {
	var stored storedSweep
	if err := unmarshalStrict(data, &stored); err != nil {
		return err
	}
	if stored.Form != Unlink && !slices.Contains(opForms, stored.Form) {
		return fmt.Errorf("unknown form of sweep %q", stored.Form)
	}
	if stored.Key == nil {
		return errors.New("a sweep has no key")
	}
	*s = Sweep{stored.Form, *stored.Key, stored.Arg, stored.Wider}
	return nil
}

type storedShape struct {
	Shape  shapeKind `json:"shape"`
	Digits uint16    `json:"digits,omitempty"`
	Upper  bool      `json:"upper,omitempty"`
	Labels []blob    `json:"labels,omitempty"`
	Or     []blob    `json:"or,omitempty"`
}

// MarshalJSON writes an array of literals and shapes.
func (p Pattern) MarshalJSON() ([]byte, error) {
	parts := []json.RawMessage{}
	for literal, wildcard := range p.parts() {
		if literal != "" {
			parts = append(parts, blob(literal).appendJSON(nil))
		}
		if wildcard == "" {
			break
		}
		s := decodeShape(wildcard)
		labels, or := slices.Collect(s.labels.all()), slices.Collect(s.or.all())
		part, err := json.Marshal(storedShape{s.kind, s.digits, s.upper, convert[blob](labels), convert[blob](or)})
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return json.Marshal(parts)
}

// UnmarshalJSON refuses an unknown shape.
func (p *Pattern) UnmarshalJSON(data []byte) error {
	var parts []json.RawMessage
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	var b patternBuilder
	for _, part := range parts {
		var literal blob
		if literal.UnmarshalJSON(part) == nil {
			b.literal = append(b.literal, literal...)
			continue
		}
		var s storedShape
		if err := unmarshalStrict(part, &s); err != nil {
			return fmt.Errorf("read a part of a pattern: %w", err)
		}
		if !slices.Contains(shapeKinds, s.Shape) {
			return fmt.Errorf("unknown shape of wildcard %q", s.Shape)
		}
		labels, or := listOf(convert[string](s.Labels)...), listOf(convert[string](s.Or)...)
		b.addWildcard(shape{s.Shape, s.Digits, s.Upper, labels, or}.encode())
	}
	*p = b.pattern()
	return nil
}

// blob is a byte string that survives JSON.
type blob string

func (b blob) MarshalJSON() ([]byte, error) { return b.appendJSON(nil), nil }

func (b blob) appendJSON(out []byte) []byte {
	switch {
	case b.plain():
		return append(append(append(out, '"'), b...), '"')
	case utf8.ValidString(string(b)):
		quoted, _ := json.Marshal(string(b)) // a string always encodes
		return append(out, quoted...)
	default:
		return append(base64.StdEncoding.AppendEncode(append(out, `{"base64":"`...), []byte(b)), `"}`...)
	}
}

// plain reports whether JSON spells b as it is.
func (b blob) plain() bool {
	for _, c := range []byte(b) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			return false
		}
	}
	return true
}

// storedSize is the length of b's JSON.
func (b blob) storedSize() int {
	if b.plain() {
		return len(b) + 2
	}
	return len(b.appendJSON(nil))
}

func (b *blob) UnmarshalJSON(data []byte) error {
	if len(data) >= 2 && data[0] == '"' {
		if *b = blob(data[1 : len(data)-1]); b.plain() {
			return nil
		}
		return json.Unmarshal(data, (*string)(b))
	}
	var encoded struct {
		Base64 []byte `json:"base64"`
	}
	if unmarshalStrict(data, &encoded) != nil || encoded.Base64 == nil {
		return errors.New(`a key is neither a string nor {"base64": "…"}`)
	}
	*b = blob(encoded.Base64)
	return nil
}

func unmarshalStrict[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func convert[To, From ~string](from []From) []To {
	to := make([]To, len(from))
	for i, s := range from {
		to[i] = To(s)
	}
	return to
}
