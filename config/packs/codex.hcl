# Codex, to hand work to. It asks first, and gets its provider's host and its key.
guidance = "codex: Its own sandbox cannot start inside toolhost's, so turn that off. Start it as a job with empty stdin, put the whole task in the prompt, and check what it changed."
examples = ["codex exec --sandbox danger-full-access --skip-git-repo-check 'TASK'"]

executable "codex" {
  decision = "ask"

  login {
    accounts = ["codex"]
    secrets  = ["CODEX_API_KEY", "OPENAI_API_KEY"]
    servers  = ["$OPENAI_BASE_URL|api.openai.com"]
  }
}
