# Rust, with rustup and the user's crates.

hardened {
  guidance = "Rust: build and test as usual. A crate that is not cached needs the registry's hosts."
}

toolchain "rust" {
  programs = ["cargo", "rustc", "rustfmt"]
  defaults = { RUSTUP_HOME = "~/.rustup", CARGO_HOME = "~/.cargo" }
  # CARGO_HOME itself holds the registry's token.
  read = ["$RUSTUP_HOME", "$CARGO_HOME/registry", "$CARGO_HOME/git"]
  pass = ["RUSTUP_HOME"]
}
