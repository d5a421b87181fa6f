package policy

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// finder finds a main file's team files. Each goes by its path as a pattern spells it, which is the same on every collector.
type finder struct {
	main     string
	patterns []string
}

// reading is what a look at a team's file gave.
type reading struct {
	text    string
	failure string // why there is no text
}

const missingFile = "the file is missing"

var wildcards = regexp.MustCompile(`[*?[\\]`)

func (r *reader) includes() finder { return finder{r.name, r.file.Include} }

func includePattern(text string) (string, error) {
	if _, err := filepath.Match(text, ""); err != nil || strings.Contains(text, "**") || strings.Contains(text, `\`) {
		return "", errors.New(`is not a path or a pattern; write it like "teams/*.yaml", with one * for each directory`)
	}
	return filepath.Clean(text), nil
}

func (in finder) locate(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(in.main), path)
}

func (in finder) has(path string) bool {
	return slices.ContainsFunc(in.patterns, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, path) // the reader has checked it
		return matched
	})
}

// find leaves out the main file, and the hidden ones that editors and ConfigMaps keep beside a file.
func (in finder) find(pattern string) (paths []string) {
	if !wildcards.MatchString(pattern) {
		return []string{pattern}
	}
	dir, _ := filepath.Abs(filepath.Dir(in.main)) // fails only with no working directory, and then nothing is found
	whole := pattern
	if !filepath.IsAbs(pattern) {
		whole = filepath.Join(wildcards.ReplaceAllString(dir, `\$0`), pattern)
	}
	found, _ := filepath.Glob(whole)
	for _, path := range found {
		self := path == filepath.Join(dir, filepath.Base(in.main))
		if !filepath.IsAbs(pattern) {
			path, _ = filepath.Rel(dir, path)
		}
		if !self && strings.Count("/"+path, "/.") <= strings.Count("/"+pattern, "/.") {
			paths = append(paths, path)
		}
	}
	return paths
}

func (in finder) read() map[string]reading {
	files := map[string]reading{}
	for _, pattern := range in.patterns {
		for _, path := range in.find(pattern) {
			files[path] = readTeamFile(in.locate(path))
		}
	}
	return files
}

func readTeamFile(path string) reading {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() { // a pipe would hold up every other file
		return reading{failure: "it is not a file"}
	}
	text, err := readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return reading{failure: missingFile}
	} else if err != nil {
		return reading{failure: err.Error()}
	}
	return reading{text: string(text)}
}
