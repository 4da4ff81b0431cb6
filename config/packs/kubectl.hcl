# kubectl, with the user's context. Reading is free, but for secrets.
guidance = "kubectl: Run it alone, with no pipe or redirect, or it has no login. Name the cluster with --context. Narrow output with -l and -o jsonpath."
examples = ["kubectl get pods -A", "kubectl logs deploy/web --tail 50", "kubectl apply -f app.yaml", "kubectl get secret db -o yaml"]

executable "kubectl" {
  decision = "ask"
  flags    = ["--context VALUE", "-n VALUE", "--namespace VALUE", "--request-timeout VALUE"]
  login { accounts = ["kubectl"] }

  rule "get" {
    decision        = "allow"
    allow_untrusted = true
    match           = ["kubectl --context dev get pods -n web -o wide", "kubectl get pods -ojson"]

    subcommands = [
      "get", "describe", "events", "top pod", "top pods", "top node", "top nodes", "explain", "api-resources",
      "api-versions", "auth can-i", "auth whoami", "rollout status", "rollout history", "wait",
    ]

    flags = [
      "--context VALUE", "-n VALUE", "--namespace VALUE", "--request-timeout VALUE", "-A", "--all-namespaces", "-l VALUE",
      "--selector VALUE", "--field-selector VALUE", "-o VALUE", "--output VALUE", "-L VALUE", "-w", "--watch",
      "--no-headers", "--show-labels", "--show-kind", "--sort-by VALUE", "--ignore-not-found", "--containers",
      "--for VALUE", "--types VALUE", "--recursive", "--api-group VALUE", "--namespaced=VALUE", "--list",
      "--revision VALUE", "--timeout VALUE", "--all", "-h", "--help",
    ]

    not_match = [
      "kubectl get -f app.yaml", "kubectl get --raw /api", "kubectl get pods -s https://example.com",
      "kubectl get pods --as admin", "kubectl get pods -v 9",
    ]
  }

  # Here -f takes no file.
  rule "logs" {
    decision        = "allow"
    allow_untrusted = true
    subcommands     = ["logs"]
    match           = ["kubectl logs -f web --tail=20"]

    flags = [
      "--context VALUE", "-n VALUE", "--namespace VALUE", "--request-timeout VALUE", "-c VALUE", "--container VALUE", "-f",
      "--follow", "-p", "--previous", "-l VALUE", "--selector VALUE", "--tail VALUE", "--since VALUE",
      "--since-time VALUE", "--timestamps", "--prefix", "--all-containers", "--all-pods", "-h", "--help",
    ]
  }

  rule "about" {
    decision        = "allow"
    allow_untrusted = true
    subcommands     = ["version", "cluster-info", "config current-context", "config get-contexts", "help", "--help"]
    operands        = "none"
    not_match       = ["kubectl cluster-info dump", "kubectl config view --raw"]

    flags = [
      "--context VALUE", "-n VALUE", "--namespace VALUE", "--request-timeout VALUE", "--client", "-o VALUE",
      "--output VALUE",
    ]
  }

  rule "secrets" {
    decision         = "ask"
    subcommands      = ["get", "describe", "wait"]
    operand_patterns = ["secret"]
    reason           = "This prints credentials."
    match            = ["kubectl get secret/db", "kubectl get pods,secrets -o yaml"]
    not_match        = ["kubectl get pods"]
  }

  rule "files" {
    decision    = "ask"
    flags       = ["-o VALUE", "--output VALUE"]
    flag_values = { "-o|--output" = ["*-file*", "templatefile*"] }
    reason      = "This output format prints a file, which could hold credentials."
    match       = ["kubectl get pods -o go-template-file=x"]
    not_match   = ["kubectl get pods -o json"]
  }
}
