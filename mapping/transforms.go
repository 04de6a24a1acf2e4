package mapping

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"unicode"
	"unicode/utf8"
)

func appendLower(dst, src []byte) ([]byte, bool) {
	return appendMapped(dst, src, unicode.ToLower), true
}

func appendUpper(dst, src []byte) ([]byte, bool) {
	return appendMapped(dst, src, unicode.ToUpper), true
}

func appendHex(dst, src []byte) ([]byte, bool) { return hex.AppendEncode(dst, src), true }

func appendMD5(dst, src []byte) ([]byte, bool) {
	sum := md5.Sum(src)
	return appendHex(dst, sum[:])
}

func appendSHA1(dst, src []byte) ([]byte, bool) {
	sum := sha1.Sum(src)
	return appendHex(dst, sum[:])
}

func appendSHA256(dst, src []byte) ([]byte, bool) {
	sum := sha256.Sum256(src)
	return appendHex(dst, sum[:])
}

// appendMapped changes letter case, and leaves bytes that are not UTF-8 alone.
func appendMapped(dst, src []byte, to func(rune) rune) []byte {
	for len(src) > 0 {
		r, size := utf8.DecodeRune(src)
		if r == utf8.RuneError {
			dst = append(dst, src[:size]...)
		} else {
			dst = utf8.AppendRune(dst, to(r))
		}
		src = src[size:]
	}
	return dst
}

func appendReplaced(dst, src, from []byte, to string) []byte {
	for {
		before, after, found := bytes.Cut(src, from)
		if dst = append(dst, before...); !found {
			return dst
		}
		dst, src = append(dst, to...), after
	}
}

// appendUUID takes 16 bytes, or a UUID as text. Swap undoes UUID_TO_BIN(…, 1).
func appendUUID(dst, src []byte, swap bool) ([]byte, bool) {
	var raw [16]byte
	if len(src) == len(raw) {
		copy(raw[:], src)
	} else {
		var buffer [36]byte
		digits := appendReplaced(buffer[:0], src[:min(len(src), len(buffer)+1)], []byte("-"), "")
		if len(digits) != 2*len(raw) {
			return dst, false
		}
		if _, err := hex.Decode(raw[:], digits); err != nil {
			return dst, false
		}
	}
	groups := [...][]byte{raw[:4], raw[4:6], raw[6:8], raw[8:10]}
	if swap {
		groups[0], groups[1], groups[2] = raw[4:8], raw[2:4], raw[:2]
	}
	for _, group := range groups {
		dst = append(hex.AppendEncode(dst, group), '-')
	}
	return hex.AppendEncode(dst, raw[10:]), true
}

func appendDate(dst, src []byte) ([]byte, bool) {
	const layout = "####-##-##"
	var ends [len(layout) + 1]bool
	date := src[:min(len(src), len(layout))]
	return append(dst, date...), markLayout(string(date), layout, digitChars, ends[:])
}

// appendDivided divides a number of any length as SQL's DIV and MOD do: towards
// zero. Only a whole number has a remainder.
func appendDivided(dst, src []byte, n uint64, remainder bool) ([]byte, bool) {
	digits, negative := bytes.CutPrefix(src, []byte("-"))
	if !remainder {
		digits, _, _ = bytes.Cut(digits, []byte("."))
	}
	if len(digits) == 0 || len(digits) > maxDigits {
		return dst, false
	}
	var buffer [maxDigits]byte
	result, rest := buffer[:0], uint64(0)
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return dst, false
		}
		rest = rest*10 + uint64(digit-'0')
		if rest >= n || len(result) > 0 {
			result, rest = append(result, '0'+byte(rest/n)), rest%n
		}
	}
	if remainder || len(result) == 0 {
		if !remainder {
			rest = 0
		}
		result = strconv.AppendUint(buffer[:0], rest, 10)
	}
	if negative && result[0] != '0' {
		dst = append(dst, '-')
	}
	return append(dst, result...), true
}
