#!/bin/bash
# Puts what the node needs in .tools/cluster: a container runtime from Debian, the
# last release, and the images that the tests run. `make cluster-test` runs it.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$PWD/.tools/cluster testdata=$PWD/e2e/cluster/testdata
released=a4fa63d
arch=$(go env GOARCH)
root=$work/root # of the image being made
mkdir -p "$work/images"
rm -rf "$root"

fetch_runtime() (
	mkdir -p "$work/debs" && cd "$work/debs"
	apt-get download -qq busybox-static containerd containernetworking-plugins dnsmasq-base libnetfilter-conntrack3 libnfnetlink0 runc
	for package in *.deb; do dpkg --extract "$package" ../debian; done
)

build_release() {
	mkdir -p "$work/released"
	git archive $released | tar -x -C "$work/released"
	make -C "$work/released" images VERSION=released PLATFORMS="linux/$arch" DIST="$work/images"
}

# certify CA HOST... makes a CA, and under it a certificate for the hosts.
certify() {
	local file=$work/$1 names new=(openssl req -x509 -newkey rsa:2048 -nodes -days 3650)
	printf -v names 'DNS:%s,' "${@:2}"
	"${new[@]}" -subj "/CN=$1 CA" -addext keyUsage=keyCertSign -keyout "$file-ca.key" -out "$file-ca.crt" 2>/dev/null
	"${new[@]}" -subj "/CN=$2" -addext "subjectAltName=${names%,}" -addext basicConstraints=CA:FALSE \
		-CA "$file-ca.crt" -CAkey "$file-ca.key" -keyout "$file.key" -out "$file.crt" 2>/dev/null
}

add_programs() { mkdir -p "$root/bin" && cp -L "$@" "$root/bin"; }
add_libraries_of() { ldd "$1" | grep -o '/\S*' | xargs cp -L --parents -t "$root"; }
add_busybox() { add_programs "$work/debian/bin/busybox" && for name; do ln -s busybox "$root/bin/$name"; done; }

# pack NAME CONFIG turns the root into localhost/NAME:test.
pack() {
	local parts=$work/parts digest
	mkdir -p "$parts"
	install -d -m 1777 "$root/tmp"
	digest=$(tar -C "$root" -c . | tee "$parts/layer.tar" | openssl dgst -sha256 -r)
	echo "{\"os\": \"linux\", \"architecture\": \"$arch\", \"config\": {$2}, \"rootfs\": {\"type\": \"layers\", \"diff_ids\": [\"sha256:${digest%% *}\"]}}" >"$parts/config.json"
	echo "[{\"RepoTags\": [\"localhost/$1:test\"], \"Config\": \"config.json\", \"Layers\": [\"layer.tar\"]}]" >"$parts/manifest.json"
	tar -C "$parts" -cf "$work/images/$1.tar" manifest.json config.json layer.tar
	rm -r "$parts" "$root"
}

pack_clickhouse() {
	local engine
	engine=$(printf '%s\n' "${OUTRIGGER_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/outrigger}"/clickhouse-* | sort -V | tail -1)
	add_programs bin/outrigger
	go build -o "$root/bin/" "$testdata/clickhouse"
	mkdir "$root/cache" && cp -r "$engine" "$root/cache" && chmod -R a+rX "$root/cache"
	add_libraries_of "$engine/libchdb.so"
	pack clickhouse '"Entrypoint": ["/bin/clickhouse"], "Env": ["PATH=/bin", "OUTRIGGER_CACHE_DIR=/cache"]'
}

# The application's image takes its languages from the machine's /usr, which pods mount.
# Like many a company's, it has a private CA of its own among its roots.
pack_app() {
	mkdir -p "$root"/{app,etc/ssl/certs/java,usr}
	for dir in bin lib lib64; do ln -s usr/$dir "$root/$dir"; done
	cp -a /etc/alternatives /etc/java-* "$root/etc"
	cp /etc/ssl/openssl.cnf "$root/etc/ssl"
	cat /etc/ssl/certs/ca-certificates.crt "$work/private-ca.crt" >"$root/etc/ssl/certs/ca-certificates.crt"
	cp /etc/ssl/certs/java/cacerts "$root/etc/ssl/certs/java"
	keytool -importcert -noprompt -file "$work/private-ca.crt" -keystore "$root/etc/ssl/certs/java/cacerts" -storepass changeit 2>/dev/null
	cp "$testdata"/*.{py,js,rb,php} "$root/app"
	echo 'memory_limit = 77M' >"$root/app/own.ini"
	go build -o "$root/app/" "$testdata/get"
	"$work/languages/bin/javac" -d "$root/app" e2e/sdks/testdata/Trust.java
	pack app '"Env": ["PATH=/usr/bin", "NODE_OPTIONS=--no-deprecation", "JAVA_TOOL_OPTIONS=-Dshop=own", "PHP_INI_SCAN_DIR=:/app"], "WorkingDir": "/app", "User": "1000"'
}

[ -x "$work/debian/usr/sbin/runc" ] || fetch_runtime
[ -x "$work/languages/bin/php" ] || micromamba create -q -y -p "$work/languages" -c conda-forge openjdk=8 php ruby
[ -e "$work/images/outrigger-agent-released.oci.tar" ] || build_release
[ -e "$work/vendor.crt" ] || certify vendor api.vendor.test unlisted.vendor.test
[ -e "$work/private.crt" ] || certify private private.vendor.test
[ -e "$work/images/clickhouse.tar" ] || pack_clickhouse
pack_app

add_busybox sleep
pack pause '"Entrypoint": ["/bin/sleep", "inf"]'

redis=$(command -v redis-server)
add_programs "$redis" && add_libraries_of "$redis"
pack redis '"Env": ["PATH=/bin"]'

add_busybox cp
go build -o "$root/plugins/outrigger-plugin-tenant" "$testdata/tenant"
pack plugins '"Env": ["PATH=/bin"]'
