package proxy

import (
	"bytes"
	"crypto/tls"
	"reflect"
)

// shedBuffers frees what an idle TLS connection keeps for reading, which is over a third of its cost, and
// reports whether it held nothing unread. crypto/tls has no call for either, so this goes by the names of its
// fields, and does nothing if they change. Nothing else may be reading the connection.
func shedBuffers(conn *tls.Conn) (empty bool) {
	records, handshake, plain := field[bytes.Buffer](conn, "rawInput"), field[bytes.Buffer](conn, "hand"), field[bytes.Reader](conn, "input")
	if records == nil || handshake == nil || plain == nil || records.Len()+handshake.Len()+plain.Len() > 0 {
		return false
	}
	*records, *handshake, *plain = bytes.Buffer{}, bytes.Buffer{}, bytes.Reader{}
	return true
}

func field[T any](conn *tls.Conn, name string) *T {
	value := reflect.ValueOf(conn).Elem().FieldByName(name)
	if !value.IsValid() || value.Type() != reflect.TypeFor[T]() {
		return nil
	}
	return (*T)(value.Addr().UnsafePointer())
}
