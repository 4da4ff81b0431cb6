# Programs from asdf, mise, Homebrew, Nix and other folders on PATH.
toolchain "installs" {
  read            = ["/nix/store"]
  install_parts   = ["bin", "lib", "lib64", "libexec", "include"]
  install_markers = ["Cellar"]
  launchers       = ["snap", "flatpak"]
}

toolchain "asdf" {
  defaults         = { ASDF_DATA_DIR = "~/.asdf" }
  read             = ["$ASDF_DATA_DIR", "$ASDF_DIR"]
  pass             = ["ASDF_DATA_DIR", "ASDF_DIR"]
  versions         = ["$ASDF_DATA_DIR/installs/TOOL/VERSION/bin", "$ASDF_DATA_DIR/installs/TOOL/VERSION/go/bin"]
  version_files    = [".tool-versions", "~/.tool-versions"]
  version_variable = "ASDF_TOOL_VERSION"
  shims            = "$ASDF_DATA_DIR/shims"
}

toolchain "mise" {
  defaults = {
    XDG_DATA_HOME = "~/.local/share", MISE_DATA_DIR = "$XDG_DATA_HOME/mise",
    XDG_CONFIG_HOME = "~/.config", MISE_CONFIG_DIR = "$XDG_CONFIG_HOME/mise",
  }
  read             = ["$MISE_DATA_DIR"]
  pass             = ["MISE_DATA_DIR"]
  versions         = ["$MISE_DATA_DIR/installs/TOOL/VERSION/bin", "$MISE_DATA_DIR/installs/TOOL/VERSION"]
  version_files    = ["mise.local.toml", "mise.toml", ".mise.toml", ".tool-versions", "$MISE_CONFIG_DIR/config.toml", "~/.tool-versions"]
  version_variable = "MISE_TOOL_VERSION"
  shims            = "$MISE_DATA_DIR/shims"
}
