# Python, with the project's virtual environment, pyenv, pipx and uv.
guidance = "Python: the project's .venv is on PATH already, so do not activate it. Install packages into it."

toolchain "python" {
  programs        = ["python", "python3", "pip", "pip3", "pytest", "uv"]
  defaults        = { PYTHONUSERBASE = "~/.local", XDG_DATA_HOME = "~/.local/share" }
  read            = ["$PYTHONUSERBASE/lib/python*", "$PIPX_HOME", "~/.local/pipx", "$XDG_DATA_HOME/pipx", "$XDG_DATA_HOME/uv/python"]
  pass            = ["PYTHONUSERBASE"]
  install_markers = ["pyvenv.cfg"]
  project_paths   = ["$VIRTUAL_ENV/bin", ".venv/bin", "venv/bin", ".venv/Scripts"]
}

toolchain "pip" {
  defaults = { XDG_CACHE_HOME = "~/.cache", PIP_CACHE_DIR = "$XDG_CACHE_HOME/pip" }
  read     = ["$PIP_CACHE_DIR"]
}

toolchain "pyenv" {
  defaults         = { PYENV_ROOT = "~/.pyenv" }
  read             = ["$PYENV_ROOT"]
  pass             = ["PYENV_ROOT"]
  tool             = "python"
  versions         = ["$PYENV_ROOT/versions/VERSION/bin"]
  version_files    = [".python-version", "$PYENV_ROOT/version"]
  version_variable = "PYENV_VERSION"
  shims            = "$PYENV_ROOT/shims"
}

baseline {
  executable "python3" {
    rule "version" {
      decision        = "allow"
      allow_untrusted = true
      subcommands     = ["--version", "-V"]
      operands        = "none"
      match           = ["python3 -V"]
      not_match       = ["python3 x.py"]
    }
  }
}
