# Go, with the user's module cache.
guidance = "Go: build and test as usual. A module that is not cached needs the proxy's host."

toolchain "go" {
  programs        = ["go", "gofmt"]
  defaults        = { GOPATH = "~/go", GOMODCACHE = "$GOPATH/pkg/mod" }
  read            = ["$GOROOT", "$GOMODCACHE/cache/download"]
  pass            = ["GOROOT"]
  install_markers = ["pkg/tool"]
}
