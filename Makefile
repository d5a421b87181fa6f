export CGO_ENABLED := 0
export GOFLAGS := -trimpath -buildvcs=false
