package redact

// Inflated returns the start of a body without its Content-Encoding, and with
// its secrets. It is empty for an encoding that is not known.
func Inflated(data []byte, encoding string, limit int) []byte {
	text, _ := new(Redactor).inflate(data, encoding, limit)
	return text
}
