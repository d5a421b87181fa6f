# Packages. The top Makefile includes this, and supplies VERSION, LDFLAGS, PROGRAMS and `build`.

PREFIX    ?= /usr/local
DIST      ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
REGISTRY  ?= localhost

CROSS := .tools/cross
PACK  := go run ./collector/tools/pack --version '$(VERSION)' --built $(CROSS) --out '$(DIST)' --platforms '$(PLATFORMS)'

.PHONY: install dist images

install: build ## Copy the programs to PREFIX/bin
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/outrigger* '$(DESTDIR)$(PREFIX)/bin'

dist: $(addprefix cross-,$(subst /,-,$(PLATFORMS))) ## Archives for PLATFORMS, and the chart, in DIST
	$(PACK) dist

images: $(addprefix cross-,$(subst /,-,$(filter linux/%,$(PLATFORMS)))) ## OCI archives in DIST, with no container engine
	$(PACK) images --registry '$(REGISTRY)'

cross-%:
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) go build -ldflags '$(LDFLAGS)' -o $(CROSS)/$*/ $(PROGRAMS)
