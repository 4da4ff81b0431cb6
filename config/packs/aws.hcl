# The AWS CLI, version 2, with the user's profile. Describing and listing are free.
guidance = "aws: Run it alone, with no pipe or redirect, or it has no login. Name the account with --profile, and narrow output with --query."
examples = ["aws sts get-caller-identity", "aws ec2 describe-instances --region eu-west-1", "aws s3 cp a.txt s3://bucket/", "aws secretsmanager get-secret-value --secret-id db"]

executable "aws" {
  decision = "ask"
  flags    = ["--profile VALUE", "--region VALUE", "--output VALUE", "--no-cli-pager"]

  login {
    accounts  = ["aws"]
    secrets   = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]
    variables = { AWS_CLI_AUTO_PROMPT = "off" }
  }

  # Many get- commands print credentials or write a file, so only some are listed.
  rule "read" {
    decision        = "allow"
    allow_untrusted = true
    flags           = ["*"]
    match           = ["aws --profile dev ec2 describe-instances --max-items 5"]

    subcommands = [
      "* describe-*", "* list-*", "s3 ls", "sts get-caller-identity", "s3api head-*", "s3api get-bucket-*",
      "iam get-role*", "iam get-policy*", "iam get-user*", "logs get-log-events", "logs filter-log-events", "logs tail",
      "cloudwatch get-metric-data", "cloudwatch get-metric-statistics", "ce get-cost-and-usage", "sqs get-queue-*",
    ]

    not_match = [
      "aws ec2 terminate-instances", "aws ecr get-login-password", "aws configure export-credentials",
    ]
  }

  rule "about" {
    decision        = "allow"
    allow_untrusted = true
    subcommands     = ["--version"]
    operands        = "none"
  }

  # What these return can hold keys, passwords, or variables and start-up scripts that often do.
  rule "secrets" {
    decision = "ask"
    reason   = "This can print credentials."
    match    = ["aws lambda list-functions"]

    subcommands = [
      "appsync list-api-keys", "autoscaling describe-launch-configurations", "cognito-idp describe-user-pool-client",
      "datazone list-connections", "directconnect describe-virtual-interfaces", "dms describe-endpoints",
      "ds describe-directories", "ec2 describe-instance-attribute", "ec2 describe-launch-template-versions",
      "ec2 describe-spot-*-requests", "ec2 describe-verified-access-trust-providers", "ec2 describe-vpn-connections",
      "ecs describe-task-definition", "elasticbeanstalk describe-configuration-settings", "lambda list-functions",
      "lambda list-versions-by-function", "mediapackage describe-channel", "mediapackage list-channels",
      "storagegateway describe-chap-credentials", "wafv2 list-api-keys",
    ]
  }

  rule "other server" {
    decision  = "ask"
    flags     = ["--endpoint-url", "--no-verify-ssl", "--ca-bundle", "--debug", "--cli-auto-prompt"]
    reason    = "This changes which server gets the credentials, or prints them."
    match     = ["aws s3 ls --endpoint=https://example.com"]
    not_match = ["aws logs filter-log-events --end-time 5"]
  }

  rule "files" {
    decision         = "ask"
    operand_patterns = ["*file://*", "*fileb://*"]
    reason           = "This sends the content of a file."

    match = [
      "aws ec2 describe-instances --filters file://x", "aws ec2 describe-instances --filters=file://x",
    ]
  }
}
