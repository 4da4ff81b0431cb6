# Node and its package managers, with nvm, fnm, Volta and Playwright's browsers.

hardened {
  guidance = "Node: pass --yes to npx. A package that is not cached needs the registry's host. Start a dev server as a job, with its port."

  # npm would ask its registry for a newer npm, and be refused.
  environment { base = { npm_config_update_notifier = "false" } }
}

toolchain "node" {
  programs = ["node", "npm", "npx", "pnpm", "yarn", "bun", "deno"]
  defaults = {
    npm_config_cache = "~/.npm", VOLTA_HOME = "~/.volta", XDG_CACHE_HOME = "~/.cache",
    PLAYWRIGHT_BROWSERS_PATH = "$XDG_CACHE_HOME/ms-playwright",
  }
  read = ["$npm_config_cache/_cacache", "$VOLTA_HOME", "$PNPM_HOME", "$PLAYWRIGHT_BROWSERS_PATH"]
  pass = ["VOLTA_HOME", "PLAYWRIGHT_BROWSERS_PATH"]
}

toolchain "nvm" {
  defaults      = { NVM_DIR = "~/.nvm", FNM_DIR = "~/.local/share/fnm" }
  read          = ["$NVM_DIR/versions", "$FNM_DIR/node-versions"]
  tool          = "node"
  versions      = ["$NVM_DIR/versions/node/VERSION/bin", "$FNM_DIR/node-versions/VERSION/installation/bin"]
  version_files = [".nvmrc", ".node-version"]
  aliases       = "$NVM_DIR/alias"
}

baseline {
  executable "node" {
    rule "version" {
      decision        = "allow"
      allow_untrusted = true
      subcommands     = ["--version", "-v"]
      operands        = "none"
      match           = ["node --version"]
      not_match       = ["node --version x.js", "node x.js"]
    }
  }
}
