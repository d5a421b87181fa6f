package certs

import (
	"crypto/x509"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/outrigger-io/outrigger/shared/appenv"
)

const (
	// imageRootsFile keeps what AddImageRoots found, for an agent that restarts.
	imageRootsFile = "image-roots.pem"
	maxStore       = 4 << 20
)

// systemJavaStores are where distributions keep the store that their JDKs share.
var systemJavaStores = []string{"/etc/ssl/certs/java/cacerts", "/etc/pki/ca-trust/extracted/java/cacerts"}

// PublishHelper copies this program to the trust directory, from where a container of any image can run it.
func PublishHelper(dir string) error {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close()
	path := filepath.Join(dir, appenv.HelperFile)
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	copied, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o755))
	if err != nil {
		return err
	}
	defer func() { _ = copied.Cleanup() }()
	if _, err := io.Copy(copied, self); err != nil {
		return err
	}
	return copied.CloseAtomicallyReplace()
}

// AddImageRoots adds what this process's image trusts to an agent's trust files, which take
// the place of the image's own. It returns how many were new. The agent itself trusts none of them.
func AddImageRoots(dir string) (int, error) {
	bundle := decodePEM(readStore(filepath.Join(dir, appenv.BundleFile)))
	if len(bundle) == 0 {
		return 0, errors.New("no agent has published its trust files in " + dir)
	}
	known := map[string]bool{}
	for _, der := range bundle {
		known[string(der)] = true
	}
	var added [][]byte
	for _, der := range slices.Concat(imagePEMRoots(), imageJavaRoots()) {
		// One damaged certificate would make OpenSSL refuse the whole bundle.
		if _, err := x509.ParseCertificate(der); err == nil && !known[string(der)] {
			known[string(der)], added = true, append(added, der)
		}
	}
	if len(added) == 0 {
		return 0, nil
	}
	path := filepath.Join(dir, imageRootsFile)
	text := readStore(path)
	for _, der := range added {
		text = append(text, encodePEM(der)...)
	}
	if err := writeFile(path, text, 0o644); err != nil {
		return 0, err
	}
	return len(added), publish(dir, bundle)
}

func imagePEMRoots() (roots [][]byte) {
	files := slices.Concat(systemBundles, appenv.PHPRoots())
	for _, v := range appenv.Variables(appenv.Settings{}, os.Getenv) {
		if v.Kind == appenv.Trust {
			files = append(files, os.Getenv(v.Name))
		}
	}
	for _, file := range files {
		roots = append(roots, decodePEM(readStore(file))...)
	}
	return roots
}

func imageJavaRoots() (roots [][]byte) {
	homes := []string{os.Getenv("JAVA_HOME")}
	if java, err := exec.LookPath("java"); err == nil {
		if java, err = filepath.EvalSymlinks(java); err == nil {
			homes = append(homes, filepath.Join(java, "../.."))
		}
	}
	for _, pattern := range []string{"/usr/lib/jvm/*", "/opt/*", "/opt/java/*"} {
		found, _ := filepath.Glob(pattern)
		homes = append(homes, found...)
	}
	stores := append([]string{javaProperty("trustStore")}, systemJavaStores...)
	for _, home := range homes {
		for _, store := range []string{"lib/security/cacerts", "lib/security/jssecacerts"} {
			stores = append(stores, filepath.Join(home, store), filepath.Join(home, "jre", store))
		}
	}
	for _, store := range stores {
		roots = append(roots, decodeJavaStore(readStore(store), javaProperty("trustStorePassword"), "changeit")...)
	}
	return roots
}

func javaProperty(name string) (value string) {
	options := os.Getenv(appenv.JavaVariable) + " " + os.Getenv(appenv.NewerJavaVariable)
	for _, match := range regexp.MustCompile(`-Djavax\.net\.ssl\.`+name+`=("[^"]*"|'[^']*'|\S*)`).FindAllStringSubmatch(options, -1) {
		value = strings.Trim(match[1], `"'`)
	}
	return value
}

// decodeJavaStore reads PKCS #12 under one of the passwords, or JKS, whose certificates are in the clear.
func decodeJavaStore(store []byte, passwords ...string) (roots [][]byte) {
	for _, password := range append(passwords, "") {
		if certificates, err := pkcs12.DecodeTrustStore(store, password); err == nil {
			for _, c := range certificates {
				roots = append(roots, c.Raw)
			}
			return roots
		}
	}
	for _, entry := range strings.Split(string(store), "\x00\x05X.509")[1:] {
		if len(entry) > 4 {
			if size := binary.BigEndian.Uint32([]byte(entry[:4])); int64(size) <= int64(len(entry)-4) {
				roots = append(roots, []byte(entry[4:4+size]))
			}
		}
	}
	return roots
}

// readStore returns nothing for what is absent, unreadable, too large or not a plain file.
func readStore(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxStore {
		return nil
	}
	text, _ := os.ReadFile(path)
	return text
}
