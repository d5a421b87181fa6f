package appenv

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Image is a directory that keeps the options which an image sets in its own variables.
// A pod's variables replace those unseen, so they name this directory's files, and an init container fills it.
type Image string

// phpLinks is how many of an image's own ini directories are kept.
const phpLinks = 4

// NodeOptions is the variable by which Node's hook finds the image's NODE_OPTIONS.
func (i Image) NodeOptions() Variable {
	return Variable{"OUTRIGGER_NODE_OPTIONS", Switch, i.file("NODE_OPTIONS")}
}

// JavaOptions stands, in NewerJavaVariable, for the image's value of one of Java's variables.
func (i Image) JavaOptions(variable string) string { return "@" + i.file(variable) }

// PHPScanDirs stands for the image's PHPScanVariable. PHP passes over a directory that is absent.
func (i Image) PHPScanDirs() (dirs string) {
	for n := range phpLinks {
		dirs += ":" + i.phpLink(n)
	}
	return dirs
}

func (i Image) file(name string) string { return filepath.Join(string(i), name) }
func (i Image) phpLink(n int) string    { return i.file(fmt.Sprint("php-", n)) }

// Save fills the directory from this process's environment, for any user to read.
func (i Image) Save() error {
	problems := []error{os.MkdirAll(string(i), 0o755), os.Chmod(string(i), 0o755)}
	for name, text := range map[string]string{
		"NODE_OPTIONS":    os.Getenv("NODE_OPTIONS"),
		JavaVariable:      javaArgumentFile(os.Getenv(JavaVariable)),
		NewerJavaVariable: javaArgumentFile(os.Getenv(NewerJavaVariable)),
	} {
		problems = append(problems, os.WriteFile(i.file(name), []byte(text), 0o644), os.Chmod(i.file(name), 0o644))
	}
	for n, dir := range slices.DeleteFunc(filepath.SplitList(os.Getenv(PHPScanVariable)), isPHPDefault) {
		if n == phpLinks {
			problems = append(problems, fmt.Errorf("%s has more than %d directories; repeat it in the pod's env", PHPScanVariable, phpLinks))
			break
		}
		if !filepath.IsAbs(dir) {
			dir = "/proc/self/cwd/" + dir
		}
		if err := os.Symlink(dir, i.phpLink(n)); !errors.Is(err, fs.ErrExist) {
			problems = append(problems, err)
		}
	}
	return errors.Join(problems...)
}

var (
	javaWord   = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"'])+`)
	javaQuoted = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
)

// javaArgumentFile spells options as the launcher's argument files do. It leaves
// out the image's trust store, whose roots the agent's store has been given.
func javaArgumentFile(options string) string {
	var file strings.Builder
	for _, word := range javaWord.FindAllString(options, -1) {
		switch word = javaQuoted.ReplaceAllString(word, "$1$2"); {
		case strings.HasPrefix(word, "-Djavax.net.ssl.trustStore"):
		case strings.HasPrefix(word, "@"): // one such file cannot name another
			text, _ := os.ReadFile(word[1:])
			file.WriteString(string(text) + "\n")
		default:
			file.WriteString(`"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(word) + "\"\n")
		}
	}
	return file.String()
}
