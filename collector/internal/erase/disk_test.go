package erase

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/ClickHouse/ch-go/compress"
	"github.com/stretchr/testify/require"
)

// filesWith lists the files under a directory that hold the bytes in any case, as they are or once decompressed.
func filesWith(t *testing.T, dir string, wanted []byte) (paths []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var raw []byte
			raw, err = os.ReadFile(path)
			if plain := append(decompressed(raw), raw...); bytes.Contains(plain, wanted) || bytes.Contains(bytes.ToLower(plain), wanted) {
				paths = append(paths, path)
			}
		}
		if errors.Is(err, fs.ErrNotExist) { // ClickHouse is at work
			return nil
		}
		return err
	}))
	return paths
}

// decompressed reads a file as ClickHouse's blocks. It passes over those of the codecs for numbers.
func decompressed(file []byte) (plain []byte) {
	const checksum, header = 16, 9
	for len(file) >= checksum+header {
		size := checksum + int(binary.LittleEndian.Uint32(file[checksum+1:]))
		if size < checksum+header || size > len(file) {
			break
		}
		block, _ := io.ReadAll(compress.NewReader(bytes.NewReader(file[:size])))
		plain, file = append(plain, block...), file[size:]
	}
	return plain
}
