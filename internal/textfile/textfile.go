// Package textfile reads small text files as editors on any system save them,
// and makes their text safe to print.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Cause strips the operation and path from a file error, for messages that name the file themselves.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Decode turns UTF-8, UTF-16 or Latin-1 with any line ending into UTF-8 with "\n".
func Decode(data []byte) string {
	var text string
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	// With no byte order mark, UTF-16 shows by the zero bytes in its first two characters.
	wide := len(data) >= 4 && (data[0]|data[2] == 0) != (data[1]|data[3] == 0)
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), wide && data[1]|data[3] == 0:
		text = fromUTF16(data, binary.LittleEndian)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), wide:
		text = fromUTF16(data, binary.BigEndian)
	case utf8.Valid(data):
		text = string(data)
	default:
		runes := make([]rune, len(data))
		for i, b := range data {
			runes[i] = rune(b)
		}
		text = string(runes)
	}
	// A file may end in a NUL, when a C program wrote it, or in DOS's end-of-file mark.
	text = strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\x00\x1a")
	return strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text)
}

func fromUTF16(data []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}

// Printable escapes whatever would act on a terminal instead of showing.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || unicode.Is(unicode.Join_Control, r) { // Persian words and emoji have joiners
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// Excerpt quotes the start of a text, for an error message.
func Excerpt(text string) string {
	const most = 60
	if runes := []rune(text); len(runes) > most {
		text = string(runes[:most]) + "…"
	}
	return strconv.Quote(text)
}
