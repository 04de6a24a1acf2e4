package rows

import (
	"bytes"
	"math"
	"strconv"

	"invalidator/canal/schema"
)

func spellSigned(dst, raw []byte) ([]byte, bool) {
	return strconv.AppendInt(dst, signed(raw), 10), true
}

func spellUnsigned(dst, raw []byte) ([]byte, bool) {
	return strconv.AppendUint(dst, littleEndian(raw), 10), true
}

func spellBit(dst, raw []byte) ([]byte, bool) {
	return strconv.AppendUint(dst, bigEndian(raw), 10), true
}

var powersOfTen = [...]uint64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// appendPadded appends n with zeros in front, to make at least width digits.
func appendPadded(dst []byte, n uint64, width int) []byte {
	for ; width > 1 && n < powersOfTen[width-1]; width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendUint(dst, n, 10)
}

// A DECIMAL is stored in groups of nine digits, counted from the point, so the
// first and the last group can be shorter.
const groupDigits = 9

var groupSizes = [groupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

func decimalSize(precision, scale int) int {
	size := func(digits int) int { return digits/groupDigits*4 + groupSizes[digits%groupDigits] }
	return size(precision-scale) + size(scale)
}

// appendDecimal reads big-endian groups. The first bit is set in a positive
// number, and a negative one has every bit inverted.
func appendDecimal(dst, raw []byte, precision, scale int) ([]byte, bool) {
	var invert byte
	if raw[0]&0x80 == 0 {
		invert = 0xFF
		dst = append(dst, '-')
	}
	valid, signBit := true, byte(0x80)
	appendGroup := func(digits int) {
		var n uint64
		for _, b := range raw[:groupSizes[digits]] {
			n, signBit = n<<8|uint64(b^invert^signBit), 0
		}
		raw, valid = raw[groupSizes[digits]:], valid && n < powersOfTen[digits]
		dst = appendPadded(dst, n, digits)
	}
	start := len(dst)
	appendGroup((precision - scale) % groupDigits)
	for range (precision - scale) / groupDigits {
		appendGroup(groupDigits)
	}
	dst = append(dst[:start], trimZeros(dst[start:])...)
	if scale > 0 {
		dst = append(dst, '.')
	}
	for ; scale > 0; scale -= groupDigits {
		appendGroup(min(scale, groupDigits))
	}
	return dst, valid
}

// trimZeros drops the zeros in front of a number, but for one before the point.
func trimZeros(number []byte) []byte {
	for len(number) > 1 && number[0] == '0' && number[1] != '.' {
		number = number[1:]
	}
	return number
}

func readFloat(raw []byte) float64 {
	if len(raw) == 4 {
		return float64(math.Float32frombits(uint32(littleEndian(raw))))
	}
	return math.Float64frombits(littleEndian(raw))
}

// The servers print a FLOAT to six digits, and a DOUBLE to as few as identify it.
const floatDigits, shortest = 6, 0

func appendFloat(dst []byte, x float64, c schema.Column) ([]byte, bool) {
	switch {
	case c.Length > 0: // declared as FLOAT(M,D)
		return strconv.AppendFloat(dst, x, 'f', c.Scale, 64), true
	case c.Type == "float":
		return appendDigits(dst, x, floatDigits)
	default:
		return appendDigits(dst, x, shortest)
	}
}

// appendDigits rounds x to that many digits. Like the servers it uses an
// exponent only in place of a long run of zeros.
func appendDigits(dst []byte, x float64, digits int) ([]byte, bool) {
	const maxZeros = 15
	var scratch [32]byte
	mantissa, power, finite := bytes.Cut(strconv.AppendFloat(scratch[:0], x, 'e', digits-1, 64), []byte("e"))
	if !finite {
		return dst, false
	}
	exponent, _ := strconv.Atoi(string(power))
	mantissa = bytes.TrimSuffix(bytes.TrimRight(mantissa, "0"), []byte("."))
	_, fraction, _ := bytes.Cut(mantissa, []byte("."))
	switch {
	case x == 0:
		return strconv.AppendFloat(dst, x, 'f', 0, 64), true
	case exponent < -maxZeros || exponent >= maxZeros && len(fraction) <= exponent:
		return strconv.AppendInt(append(append(dst, mantissa...), 'e'), int64(exponent), 10), true
	case digits != shortest:
		x, _ = strconv.ParseFloat(string(strconv.AppendFloat(scratch[:0], x, 'e', digits-1, 64)), 64)
	}
	return strconv.AppendFloat(dst, x, 'f', -1, 64), true
}
