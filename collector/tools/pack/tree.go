package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

// tree is the content of an archive by path. A directory's path ends in a slash.
type tree map[string]entry

type entry struct {
	data []byte
	mode int64
	uid  int
}

func (t tree) put(name string, e entry) {
	t[name] = e
	for dir := path.Dir(strings.TrimSuffix(name, "/")); dir != "."; dir = path.Dir(dir) {
		if _, ok := t[dir+"/"]; !ok {
			t[dir+"/"] = entry{mode: 0o755}
		}
	}
}

func (t tree) putFile(name string, data []byte) { t.put(name, entry{data: data, mode: 0o644}) }

// copy puts what matches a pattern under dir, directories with all they hold.
func (t tree) copy(dir, pattern string) error {
	sources, err := filepath.Glob(pattern)
	if err != nil || len(sources) == 0 {
		return fmt.Errorf("nothing matches %s", pattern)
	}
	for _, source := range sources {
		err := filepath.Walk(source, func(file string, info fs.FileInfo, err error) error {
			if err != nil || info.IsDir() {
				return err
			}
			e := entry{mode: 0o644}
			if info.Mode()&0o100 != 0 {
				e.mode = 0o755
			}
			e.data, err = os.ReadFile(file)
			t.put(path.Join(dir, filepath.Base(source), strings.TrimPrefix(file, source)), e)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t tree) tar() ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(t)) {
		e := t[name]
		header := &tar.Header{Name: name, Mode: e.mode, Uid: e.uid, Gid: e.uid, Size: int64(len(e.data)), ModTime: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(e.data); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}

func compress(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data) // a buffer cannot fail
	_ = w.Close()
	return out.Bytes()
}
