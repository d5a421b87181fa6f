package appenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	// PHPScanVariable lists the directories of PHP's ini files. An empty entry stands for the one that was compiled in.
	PHPScanVariable  = "PHP_INI_SCAN_DIR"
	phpRootsVariable = "OUTRIGGER_PHP_ROOTS"
	phpHooks         = "php"
)

// phpScanDirs are the directories that PHP's packagers compile in.
var phpScanDirs = []string{
	"/usr/local/etc/php/conf.d", "/etc/php.d", "/etc/php*/conf.d", "/etc/php/*/*/conf.d", "/opt/bitnami/php/etc/conf.d", "/opt/homebrew/etc/php/*/conf.d",
}

var phpRootsSetting = regexp.MustCompile(`(?m)^[ \t]*(?:curl\.cainfo|openssl\.cafile)[ \t]*=[ \t]*("[^"\n]*"|'[^'\n]*'|[^;\s]*)`)

// PHPRoots lists the CA files that this machine's ini files name, which the hook's would otherwise replace.
func PHPRoots() (files []string) {
	dirs := slices.Concat(filepath.SplitList(os.Getenv(PHPScanVariable)), []string{os.Getenv("PHPRC")})
	if php, err := exec.LookPath("php"); err == nil {
		for _, dir := range []string{"lib", "etc", "etc/conf.d", "etc/php", "etc/php/conf.d"} {
			dirs = append(dirs, filepath.Join(php, "../..", dir))
		}
	}
	patterns := []string{os.Getenv("PHPRC")}
	for _, dir := range slices.DeleteFunc(dirs, func(dir string) bool { return dir == "" }) {
		patterns = append(patterns, filepath.Join(dir, "*.ini"))
	}
	for _, dir := range phpScanDirs {
		patterns = append(patterns, filepath.Join(dir, "*.ini"), filepath.Join(dir, "../php*.ini"))
	}
	for _, pattern := range patterns {
		found, _ := filepath.Glob(pattern)
		for _, ini := range found {
			text, _ := os.ReadFile(ini) // nor could PHP read it
			for _, setting := range phpRootsSetting.FindAllSubmatch(text, -1) {
				if file := os.ExpandEnv(strings.Trim(string(setting[1]), `"'`)); file != "" && !slices.Contains(files, file) {
					files = append(files, file)
				}
			}
		}
	}
	return files
}

// isPHPDefault reports whether an entry of PHPScanVariable is the compiled-in directory. Read twice, it would load each extension twice.
func isPHPDefault(dir string) bool {
	return dir == "" || slices.ContainsFunc(phpScanDirs, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, filepath.Clean(dir))
		return matched
	})
}
