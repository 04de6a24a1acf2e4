package charset

import (
	"encoding/binary"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// charsets holds every charset of the supported servers. The nearest standard
// encoding does the bulk of each, and corrections.txt the rest.
var charsets = map[string]*Charset{
	"binary":  {maxBytes: 1, collations: ids(63)},
	"utf8mb3": {maxBytes: 3, collations: append(ids(33, 76, 83, 223), span{192, 215}, span{576, 607}, span{2048, 2303})},
	"utf8mb4": {maxBytes: 4, collations: append(ids(45, 46), span{224, 247}, span{255, 323}, span{608, 639}, span{2304, 2559})},

	"ucs2":    wide(2, utf16Reader(binary.BigEndian, false), append(ids(35, 90, 159), span{128, 151}, span{640, 671}, span{2560, 2815})),
	"utf16":   wide(4, utf16Reader(binary.BigEndian, true), append(ids(54, 55), span{101, 124}, span{672, 703}, span{2816, 3071})),
	"utf16le": wide(4, utf16Reader(binary.LittleEndian, true), ids(56, 62)),
	"utf32":   wide(4, readUTF32, append(ids(60, 61), span{160, 183}, span{736, 767}, span{3072, 3327})),

	"armscii8": singleByte(charmap.ISO8859_1, 32, 64),
	"ascii":    singleByte(charmap.ISO8859_1, 11, 65),
	"cp1250":   singleByte(charmap.Windows1250, 26, 34, 44, 66, 99),
	"cp1251":   singleByte(charmap.Windows1251, 14, 23, 50, 51, 52),
	"cp1256":   singleByte(charmap.Windows1256, 57, 67),
	"cp1257":   singleByte(charmap.Windows1257, 29, 58, 59),
	"cp850":    singleByte(charmap.CodePage850, 4, 80),
	"cp852":    singleByte(charmap.CodePage852, 40, 81),
	"cp866":    singleByte(charmap.CodePage866, 36, 68),
	"dec8":     singleByte(charmap.ISO8859_1, 3, 69),
	"geostd8":  singleByte(charmap.Windows1252, 92, 93),
	"greek":    singleByte(charmap.ISO8859_7, 25, 70),
	"hebrew":   singleByte(charmap.ISO8859_8, 16, 71),
	"hp8":      singleByte(charmap.ISO8859_1, 6, 72),
	"keybcs2":  singleByte(charmap.CodePage437, 37, 73),
	"koi8r":    singleByte(charmap.KOI8R, 7, 74),
	"koi8u":    singleByte(charmap.KOI8U, 22, 75),
	"latin1":   singleByte(charmap.Windows1252, 5, 8, 15, 31, 47, 48, 49, 94),
	"latin2":   singleByte(charmap.ISO8859_2, 2, 9, 21, 27, 77),
	"latin5":   singleByte(charmap.ISO8859_9, 30, 78),
	"latin7":   singleByte(charmap.ISO8859_13, 20, 41, 42, 79),
	"macce":    singleByte(charmap.Macintosh, 38, 43),
	"macroman": singleByte(charmap.Macintosh, 39, 53),
	"swe7":     singleByte(charmap.ISO8859_1, 10, 82),
	"tis620":   singleByte(charmap.Windows874, 18, 89),

	"big5":    multiByte(2, traditionalchinese.Big5, doubleByteWidth, 1, 84),
	"cp932":   multiByte(2, japanese.ShiftJIS, shiftJISWidth, 95, 96),
	"eucjpms": multiByte(3, japanese.EUCJP, eucJPWidth, 97, 98),
	"euckr":   multiByte(2, korean.EUCKR, doubleByteWidth, 19, 85),
	"gb18030": multiByte(4, simplifiedchinese.GB18030, gb18030Width, 248, 249, 250),
	"gb2312":  multiByte(2, simplifiedchinese.GBK, doubleByteWidth, 24, 86),
	"gbk":     multiByte(2, simplifiedchinese.GBK, doubleByteWidth, 28, 87),
	"sjis":    multiByte(2, japanese.ShiftJIS, shiftJISWidth, 13, 88),
	"ujis":    multiByte(3, japanese.EUCJP, eucJPWidth, 12, 91),
}

func wide(maxBytes int, read func([]byte) (rune, int), collations []span) *Charset {
	return &Charset{maxBytes: maxBytes, read: read, collations: collations}
}

func singleByte(base encoding.Encoding, collations ...uint64) *Charset {
	return multiByte(1, base, func([]byte) int { return 1 }, collations...)
}

func multiByte(maxBytes int, base encoding.Encoding, width func([]byte) int, collations ...uint64) *Charset {
	return &Charset{maxBytes: maxBytes, base: base.NewDecoder(), width: width, collations: ids(collations...)}
}

func doubleByteWidth(text []byte) int {
	if text[0] < 0x80 {
		return 1
	}
	return 2
}

func shiftJISWidth(text []byte) int {
	if halfWidthKana := 0xA1 <= text[0] && text[0] <= 0xDF; halfWidthKana {
		return 1
	}
	return doubleByteWidth(text)
}

func eucJPWidth(text []byte) int {
	if text[0] == 0x8F {
		return 3
	}
	return doubleByteWidth(text)
}

func gb18030Width(text []byte) int {
	if text[0] >= 0x80 && len(text) > 1 && '0' <= text[1] && text[1] <= '9' {
		return 4
	}
	return doubleByteWidth(text)
}
