package redaction

// A format is a kind of credential that identifies itself by its prefix.
type format struct {
	name     string
	prefixes string // separated by spaces, each of three bytes or more
	body     []run
}

func formats() []format {
	const (
		hex        = digit | lowerHex
		lowerAlnum = lower | digit
		upperAlnum = upper | digit
	)
	var (
		period = exactly(1, dot)
		dash   = exactly(1, hyphen)
		under  = exactly(1, underscore)
	)
	f := func(name, prefixes string, body ...run) format { return format{name, prefixes, body} }
	return []format{
		// Cloud and hosting.
		f("aws-access-key", "AKIA ASIA ABIA ACCA", exactly(16, upperAlnum)),
		f("aws-session-token", "IQoJb3JpZ2lu FwoGZXIvYXdz FQoGZXIvYXdz", atLeast(100, base64Std)),
		f("aws-bedrock-key", "ABSKQmVkcm9ja0FQSUtleS bedrock-api-key-YmVkcm9jay", atLeast(40, base64Std)),
		f("alibaba-access-key", "LTAI", between(16, 20, alnum)),
		f("tencent-secret-id", "AKID", exactly(32, alnum)),
		f("google-api-key", "AIza", exactly(35, base64URL)),
		f("google-oauth-token", "ya29.c. ya29.", atLeast(30, base64URL)),
		f("google-client-secret", "GOCSPX-", exactly(28, base64URL)),
		f("digitalocean-token", "dop_v1_ doo_v1_ dor_v1_", exactly(64, hex)),
		f("heroku-key", "HRKU-", atLeast(36, base64URL)),
		f("fly-token", "fo1_", exactly(43, base64URL)),
		f("fly-macaroon", "fm1a_ fm1r_ fm2_", atLeast(100, base64Std)),
		f("netlify-token", "nfp_ nfc_ nfo_ nfu_ nfb_", exactly(36, alnum)),
		f("render-key", "rnd_", exactly(28, alnum)),
		f("yandex-key", "AQVN", between(35, 38, base64URL)),
		f("openshift-token", "sha256~", exactly(43, base64URL)),
		f("tailscale-key", "tskey-auth- tskey-api- tskey-client- tskey-scim- tskey-webhook-", between(6, 32, alnum), dash, atLeast(16, alnum)),
		f("pulumi-token", "pul-", exactly(40, hex)),
		f("vault-token", "hvs. hvb. hvr.", atLeast(24, base64URL)),
		f("doppler-token", "dp.pt. dp.ct. dp.sa. dp.st. dp.scim. dp.audit.", between(40, 44, alnum)),
		f("doppler-service-token", "dp.st.", between(2, 35, lowerAlnum|hyphen|underscore), period, between(40, 44, alnum)),
		f("1password-token", "ops_eyJ", atLeast(100, base64Any)),
		f("age-key", "AGE-SECRET-KEY-1 AGE-SECRET-KEY-PQ-1", atLeast(58, upperAlnum)),

		// Data stores.
		f("databricks-token", "dapi", exactly(32, hex)),
		f("planetscale-token", "pscale_tkn_ pscale_pw_ pscale_oauth_", atLeast(32, base64URL)),
		f("supabase-token", "sbp_", exactly(40, hex)),
		f("supabase-key", "sb_secret_", atLeast(31, base64URL)),
		f("aiven-password", "AVNS_", atLeast(15, base64URL)),
		f("pinecone-key", "pcsk_", between(5, 8, alnum), under, atLeast(40, alnum)),
		f("airtable-token", "pat", exactly(14, alnum), period, exactly(64, hex)),

		// Source hosts and build services.
		f("github-token", "ghp_ gho_ ghu_ ghs_ ghr_", atLeast(36, alnum)),
		f("github-fine-grained-token", "github_pat_", atLeast(60, word)),
		f("gitlab-token", "glpat- gldt- glrt- glptt- gloas- glcbt- glft- glimt- glagent- glsoat- glffct-", atLeast(20, base64URL)),
		f("gitlab-token", "glpat- glrt-", atLeast(27, base64URL), period, between(2, 9, lowerAlnum), between(0, 1, dot), between(0, 9, lowerAlnum)),
		f("gitlab-runner-token", "GR1348941", atLeast(20, base64URL)),
		f("atlassian-token", "ATATT3 ATCTT3", atLeast(100, base64URL|equals)),
		f("bitbucket-password", "ATBB", exactly(32, alnum)),
		f("sourcegraph-token", "sgp_", atLeast(40, hexDigit|underscore)),
		f("circleci-token", "CCIPAT_ CCIPRJ_", between(20, 24, alnum), under, exactly(40, hex)),
		f("buildkite-token", "bkua_", atLeast(40, lowerAlnum)),
		f("sonar-token", "squ_ sqp_ sqa_", exactly(40, hex)),

		// Package registries.
		f("npm-token", "npm_", exactly(36, alnum)),
		f("pypi-token", "pypi-AgE", atLeast(50, base64URL)),
		f("rubygems-key", "rubygems_", exactly(48, hex)),
		f("nuget-key", "oy2", exactly(43, lowerAlnum)),
		f("clojars-token", "CLOJARS_", exactly(60, lowerAlnum)),
		f("docker-token", "dckr_pat_ dckr_oat_", atLeast(27, base64URL)),
		f("artifactory-key", "AKCp", exactly(69, alnum)),
		f("artifactory-token", "cmVmdGtuOjAx", exactly(52, alnum)),

		// Model providers.
		f("anthropic-key", "sk-ant-", between(3, 8, lower), exactly(2, digit), dash, atLeast(32, base64URL)),
		f("openai-key", "sk-proj- sk-svcacct- sk-admin- sk-None-", atLeast(40, base64URL)),
		f("openai-key", "sk-", atLeast(32, alnum)),
		f("openrouter-key", "sk-or-v1-", exactly(64, hex)),
		f("huggingface-token", "hf_ api_org_", between(34, 40, alnum)),
		f("groq-key", "gsk_", exactly(52, alnum)),
		f("xai-key", "xai-", exactly(80, alnum)),
		f("perplexity-key", "pplx-", exactly(48, alnum)),
		f("replicate-token", "r8_", exactly(37, alnum)),
		f("nvidia-key", "nvapi-", atLeast(60, base64URL)),
		f("langsmith-key", "lsv2_pt_ lsv2_sk_", exactly(32, hex), under, exactly(10, hex)),

		// Chat and mail.
		f("slack-token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxc- xoxe- xoxe.xoxb- xoxe.xoxp-", between(1, 14, digit), dash, atLeast(16, alnum|hyphen)),
		f("slack-app-token", "xapp-", exactly(1, digit), dash, atLeast(24, alnum|hyphen)),
		f("sendgrid-key", "SG.", exactly(22, base64URL), period, exactly(43, base64URL)),
		f("brevo-key", "xkeysib- xsmtpsib-", exactly(64, hex), dash, exactly(16, alnum)),

		// Payments and shops.
		f("stripe-key", "sk_live_ sk_test_ rk_live_ rk_test_ sk_org_live_", atLeast(16, alnum)),
		f("stripe-webhook-secret", "whsec_", atLeast(32, base64Std)),
		f("square-token", "sq0atp- sq0csp-", atLeast(22, base64URL)),
		f("braintree-token", "access_token$production$ access_token$sandbox$", exactly(16, lowerAlnum), exactly(1, dollar), exactly(32, hex)),
		f("flutterwave-key", "FLWSECK- FLWSECK_TEST-", exactly(32, hexDigit)),
		f("shopify-token", "shpat_ shpca_ shppa_ shpss_", exactly(32, hexDigit)),
		f("shippo-token", "shippo_live_ shippo_test_", exactly(40, hexDigit)),
		f("easypost-key", "EZAK EZTK", exactly(54, alnum)),
		f("duffel-token", "duffel_live_ duffel_test_", exactly(43, base64URL)),

		// Monitoring and other services.
		f("grafana-token", "glsa_", exactly(32, alnum), under, exactly(8, hexDigit)),
		f("grafana-cloud-token", "glc_", atLeast(32, base64Std)),
		f("sentry-token", "sntryu_", exactly(64, hex)),
		f("sentry-org-token", "sntrys_", atLeast(60, base64Std|underscore)),
		f("newrelic-key", "NRAK-", exactly(27, alnum)),
		f("dynatrace-token", "dt0c01.", exactly(24, alnum), period, exactly(64, alnum)),
		f("postman-key", "PMAK-", exactly(24, hexDigit), dash, exactly(34, hexDigit)),
		f("linear-key", "lin_api_", exactly(40, alnum)),
		f("notion-token", "ntn_", exactly(46, alnum)),
		f("figma-token", "figd_", atLeast(40, base64URL)),
		f("prefect-key", "pnu_ pnb_", exactly(36, alnum)),
		f("readme-key", "rdme_", exactly(70, lowerAlnum)),
		f("typeform-token", "tfp_", atLeast(40, word)),
		f("mapbox-token", "sk.eyJ", atLeast(20, base64URL), period, atLeast(20, base64URL)),

		// Signed and encrypted web tokens.
		f("jwt", "eyJ eyAi ewog", atLeast(12, base64URL), period, atLeast(3, base64URL), period, atLeast(8, base64URL)),
		f("jwe", "eyJ", atLeast(12, base64URL), period, atLeast(0, base64URL), period, atLeast(8, base64URL), period, atLeast(1, base64URL), period, atLeast(16, base64URL)),
	}
}
