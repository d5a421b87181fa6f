package redact

import "bytes"

// jsonValueEnd returns the end of the value that starts at from.
func jsonValueEnd(text []byte, from int) int {
	depth := 0
	for i := from; i < len(text); i++ {
		switch text[i] {
		case '"', '\'':
			if i = closingQuote(text, i); depth == 0 {
				return min(i+1, len(text))
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			} else if depth < 0 {
				return i
			}
		case ',', '\r', '\n':
			if depth == 0 {
				return i
			}
		}
	}
	return len(text)
}

// scalarAt returns the content of the string, number or literal that starts at from.
func scalarAt(text []byte, from int) (content []byte, end int, isScalar bool) {
	switch byteAt(text, from) {
	case 0, '{', '[':
		return nil, from, false
	case '"', '\'':
		end = closingQuote(text, from)
		return text[from+1 : end], min(end+1, len(text)), true
	}
	end = endOf(text, from, ",}]\r\n")
	return text[from:end], end, true
}

// scanString is closingQuote for a JSON string, and also reports whether it has a hint.
func scanString(text []byte, open int) (end int, hinted bool) {
	for end = open + 1; end < len(text); end++ {
		for end < len(text) && classes[text[end]]&hint == 0 {
			end++
		}
		if end == len(text) {
			break
		}
		c := text[end]
		if c == '"' {
			return end, hinted
		}
		if hinted = hinted || c != ':' || partsName(text, end); c == '\\' {
			end++
		}
	}
	return len(text), hinted
}

// closingQuote returns the index of the quote that closes the one at open, or len(text).
func closingQuote(text []byte, open int) int {
	for i := open + 1; i < len(text); i++ {
		n := bytes.IndexByte(text[i:], text[open])
		if n < 0 {
			break
		}
		i += n
		slashes := 0
		for text[i-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return i
		}
	}
	return len(text)
}
