# Claude Code, to hand work to. It asks first, and gets its provider's host and its key.
guidance = "claude: It cannot ask, so name the tools that it may use. Start it as a job with empty stdin, put the whole task in the prompt, and check what it changed."
examples = ["claude -p 'TASK' --setting-sources user --strict-mcp-config --allowedTools Bash,Edit,Write"]

executable "claude" {
  decision = "ask"

  login {
    secrets   = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"]
    servers   = ["$ANTHROPIC_BASE_URL|api.anthropic.com"]
    variables = { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1" }
  }
}
