# Go, with the user's module cache.

hardened {
  guidance = "Go: build and test as usual. A module that is not cached needs the proxy's host."
}

toolchain "go" {
  programs        = ["go", "gofmt"]
  defaults        = { GOPATH = "~/go", GOMODCACHE = "$GOPATH/pkg/mod" }
  read            = ["$GOROOT", "$GOMODCACHE/cache/download"]
  pass            = ["GOROOT"]
  install_markers = ["pkg/tool"]
}

baseline {
  executable "go" {
    rule "version" {
      decision        = "allow"
      allow_untrusted = true
      subcommands     = ["version"]
      operands        = "none"
    }

    # Other settings, such as GOPROXY, can hold a password.
    rule "settings" {
      decision         = "allow"
      allow_untrusted  = true
      subcommands      = ["env GOPATH", "env GOROOT", "env GOBIN", "env GOCACHE", "env GOMODCACHE", "env GOMOD", "env GOOS", "env GOARCH", "env GOVERSION"]
      operand_patterns = ["GOPATH", "GOROOT", "GOBIN", "GOCACHE", "GOMODCACHE", "GOMOD", "GOOS", "GOARCH", "GOVERSION"]
      match            = ["go env GOOS GOARCH"]
      not_match        = ["go env", "go env GOOS GOPROXY", "go env -w GOOS=js"]
    }
  }
}
