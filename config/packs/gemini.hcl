# Gemini CLI, to hand work to. It asks first, and gets its provider's host and its key.
guidance = "gemini: It cannot ask, so let it approve its own tools. Start it as a job with empty stdin, put the whole task in the prompt, and check what it changed."
examples = ["gemini --skip-trust --approval-mode yolo -p 'TASK'"]

executable "gemini" {
  decision = "ask"

  login {
    secrets   = ["GEMINI_API_KEY"]
    servers   = ["$GOOGLE_GEMINI_BASE_URL|generativelanguage.googleapis.com"]
    variables = { GEMINI_CLI_NO_RELAUNCH = "true" }
  }
}

# In a fresh home, no setting says how to log in. With another address, it would not choose the key.
hardened {
  executable "gemini" {
    login { variables = { GEMINI_CLI_AUTH_OVERRIDE = "gemini-api-key" } }
  }
}
