package redaction

import (
	"encoding/base64"
	"net/url"
)

// A format is a kind of credential that identifies itself by its prefix.
type format struct {
	name     string
	prefixes string // separated by spaces, each of two bytes or more
	body     []run
}

// formats lists what providers issue. Tokens grow, so the last run has a fixed
// length only where the prefix alone could occur in ordinary text.
func formats() []format {
	const (
		hex        = digit | lowerHex
		lowerAlnum = lower | digit
		upperAlnum = upper | digit
		dotted     = base64URL | dot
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
		f("alibaba-access-key", "LTAI", between(16, 21, alnum)),
		f("tencent-secret-id", "AKID", exactly(32, alnum)),
		f("google-api-key", "AIza", exactly(35, base64URL)),
		f("google-api-key", "AQ.Ab8R", atLeast(40, base64URL)),
		f("google-oauth-token", "ya29.", atLeast(30, dotted)),
		f("google-client-secret", "GOCSPX-", atLeast(28, base64URL)),
		f("digitalocean-token", "dop_v1_ doo_v1_ dor_v1_", atLeast(64, hex)),
		f("heroku-key", "HRKU-", atLeast(36, base64URL)),
		f("cloudflare-token", "cfut_ cfat_", atLeast(48, alnum)),
		f("vercel-token", "vcp_ vca_ vcr_ vci_ vck_", atLeast(56, alnum)),
		f("deno-token", "ddp_ ddo_", exactly(36, alnum)),
		f("scalingo-token", "tk-us-", atLeast(48, base64URL)),
		f("swarm-token", "SWMTKN-1-", between(45, 60, lowerAlnum), dash, atLeast(24, lowerAlnum)),
		f("swarm-key", "SWMKEY-1-", atLeast(40, base64Std)),
		f("fly-token", "fo1_", atLeast(43, base64URL)),
		f("fly-macaroon", "fm1a_ fm1r_ fm2_", atLeast(100, base64Std)),
		f("netlify-token", "nfp_ nfc_ nfo_ nfu_ nfb_", atLeast(36, alnum)),
		f("render-key", "rnd_", exactly(28, alnum)),
		f("yandex-key", "AQVN", between(35, 38, base64URL)),
		f("openshift-token", "sha256~", atLeast(43, base64URL)),
		f("tailscale-key", "tskey-auth- tskey-api- tskey-client- tskey-scim- tskey-webhook-", between(6, 32, alnum), dash, atLeast(16, alnum)),
		f("pulumi-token", "pul-", atLeast(40, hex)),
		f("vault-token", "hvs. hvb. hvr.", atLeast(24, base64URL)),
		f("vault-batch-token", "b.AAAAA", atLeast(64, base64URL)),
		f(oldVaultName, "s.", exactly(24, alnum)),
		f("doppler-token", "dp.pt. dp.ct. dp.sa. dp.st. dp.scim. dp.audit.", atLeast(40, alnum)),
		f("doppler-service-token", "dp.st.", between(2, 35, lowerAlnum|hyphen|underscore), period, atLeast(40, alnum)),
		f("1password-token", "ops_eyJ", atLeast(100, base64Any)),
		f("1password-key", "A3-", exactly(6, upperAlnum), dash, between(29, 30, upperAlnum|hyphen)),
		f("age-key", "AGE-SECRET-KEY-1 AGE-SECRET-KEY-PQ-1", atLeast(58, upperAlnum)),

		// Data stores.
		f("databricks-token", "dapi", exactly(32, hex)),
		f("databricks-token", "dapi", exactly(32, hex), dash, exactly(1, digit)),
		f("planetscale-token", "pscale_tkn_ pscale_pw_ pscale_oauth_", atLeast(32, dotted|equals)),
		f("supabase-token", "sbp_", atLeast(40, hex)),
		f("supabase-key", "sb_secret_", atLeast(31, base64URL)),
		f("aiven-password", "AVNS_", atLeast(15, base64URL)),
		f("neon-key", "napi_", exactly(64, alnum)),
		f("mongodb-secret", "mdb_sa_sk_", atLeast(40, base64URL)),
		f("cockroachdb-key", "CCDB1_", exactly(22, alnum), under, atLeast(40, alnum)),
		f("pinecone-key", "pcsk_", between(5, 8, alnum), under, atLeast(40, alnum)),
		f("airtable-token", "pat", exactly(14, alnum), period, exactly(64, hex)),

		// Source hosts and build services.
		f("github-token", "ghp_ gho_ ghu_ ghs_ ghr_", atLeast(36, alnum)),
		f("github-token", "ghs_", between(1, 20, digit), under, atLeast(36, dotted)),
		f("github-fine-grained-token", "github_pat_", atLeast(60, word)),
		f("gitlab-token", "glpat- gldt- glrt- glrtr- glptt- gloas- glcbt- glft- glimt- glagent- glsoat- glffct- glwt-", atLeast(20, dotted)),
		f("gitlab-runner-token", "GR1348941", atLeast(20, base64URL)),
		f("atlassian-token", "ATATT3 ATCTT3", atLeast(100, base64URL|equals)),
		f("bitbucket-password", "ATBB", exactly(32, alnum)),
		f("bitbucket-token", "BBDC-", atLeast(32, base64Std)),
		f("sourcegraph-token", "sgp_ sgp_local_", atLeast(40, hexDigit|underscore)),
		f("circleci-token", "CCIPAT_ CCIPRJ_", between(20, 24, alnum), under, atLeast(40, hex)),
		f("buildkite-token", "bkua_ bkur_ bkaa_ bkaj_ bkar_ bkct_ bkjat_ bkpt_ bkpat_ bkps_ bktr_", atLeast(40, dotted)),
		f("sonar-token", "squ_ sqp_ sqa_", atLeast(40, hex)),

		// Package registries.
		f("npm-token", "npm_", atLeast(36, alnum)),
		f("pypi-token", "pypi-AgE", atLeast(50, base64URL)),
		f("rubygems-key", "rubygems_", atLeast(48, hex)),
		f("nuget-key", "oy2", exactly(43, lowerAlnum)),
		f("crates-token", "cio cio_tp_", exactly(32, alnum)),
		f("packagist-token", "packagist_acs_ packagist_cut_ packagist_ort_ packagist_out_ packagist_uut_", atLeast(64, hex)),
		f("clojars-token", "CLOJARS_", atLeast(60, lowerAlnum)),
		f("docker-token", "dckr_pat_ dckr_oat_", atLeast(27, base64URL)),
		f("artifactory-key", "AKCp", between(68, 70, alnum)),
		f("artifactory-token", "cmVmdGtuOjAx", atLeast(52, alnum)),

		// Model providers.
		f("anthropic-key", "sk-ant-", between(3, 8, lower), exactly(2, digit), dash, atLeast(32, base64URL)),
		f("openai-key", "sk-proj- sk-svcacct- sk-admin- sk-None-", atLeast(40, base64URL)),
		f("openai-key", "sk-", atLeast(32, alnum)),
		f("openrouter-key", "sk-or-v1-", atLeast(64, hex)),
		f("huggingface-token", "hf_ api_org_", between(34, 40, alnum)),
		f("groq-key", "gsk_", atLeast(52, alnum)),
		f("xai-key", "xai-", atLeast(80, alnum)),
		f("perplexity-key", "pplx-", atLeast(48, alnum)),
		f("replicate-token", "r8_", exactly(37, alnum)),
		f("nvidia-key", "nvapi-", atLeast(60, base64URL)),
		f("cerebras-key", "csk-", atLeast(48, lowerAlnum)),
		f("jina-key", "jina_", atLeast(60, base64URL)),
		f("runpod-key", "rpa_", atLeast(46, alnum)),
		f("langfuse-key", "sk-lf-", exactly(36, hex|hyphen)),
		f("langsmith-key", "lsv2_pt_ lsv2_sk_", exactly(32, hex), under, atLeast(10, hex)),

		// Chat and mail.
		f("slack-token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxc- xoxe- xoxe.xoxb- xoxe.xoxp-", between(1, 14, digit), dash, atLeast(16, alnum|hyphen)),
		f("slack-app-token", "xapp-", between(1, 10, digit), dash, atLeast(24, alnum|hyphen)),
		f("slack-cookie", "xoxd-", atLeast(100, base64Any|percent)),
		f("twilio-key", beforeHex("SK"), exactly(31, hex)),
		f("sendgrid-key", "SG.", exactly(22, base64URL), period, atLeast(43, base64URL)),
		f("mailersend-token", "mlsn.", atLeast(30, alnum)),
		f("brevo-key", "xkeysib- xsmtpsib-", exactly(64, hex), dash, atLeast(16, alnum)),

		// Payments and shops.
		f("stripe-key", "sk_live_ sk_test_ rk_live_ rk_test_ sk_prod_ rk_prod_ sk_org_live_", atLeast(16, alnum)),
		f("stripe-webhook-secret", "whsec_", atLeast(32, base64Std)),
		f("square-token", "sq0atp- sq0csp-", atLeast(22, base64URL)),
		f("paddle-key", "pdl_live_apikey_ pdl_sdbx_apikey_", atLeast(53, word)),
		f("braintree-token", "access_token$production$ access_token$sandbox$", exactly(16, lowerAlnum), exactly(1, dollar), exactly(32, hex)),
		f("flutterwave-key", "FLWSECK- FLWSECK_TEST-", atLeast(32, alnum|hyphen)),
		f("shopify-token", "shpat_ shpca_ shppa_ shpss_", atLeast(32, hexDigit)),
		f("shippo-token", "shippo_live_ shippo_test_", atLeast(40, hexDigit)),
		f("easypost-key", "EZAK EZTK", exactly(54, alnum)),
		f("duffel-token", "duffel_live_ duffel_test_", atLeast(43, base64URL|equals)),

		// Monitoring and other services.
		f("grafana-token", "glsa_", exactly(32, alnum), under, atLeast(8, hexDigit)),
		f("grafana-key", "eyJrIjoi", atLeast(70, base64Std)),
		f("grafana-cloud-token", "glc_", atLeast(32, base64Std)),
		f("sentry-token", "sntryu_", atLeast(64, hex)),
		f("sentry-org-token", "sntrys_", atLeast(60, base64Std|underscore)),
		f("newrelic-key", "NRAK-", atLeast(27, alnum)),
		f("dynatrace-token", "dt0c01. dt0s01. dt0s02. dt0s16.", between(8, 24, alnum), period, atLeast(64, alnum)),
		f("posthog-key", "phx_", atLeast(41, alnum)),
		f("postman-key", "PMAK-", exactly(24, hexDigit), dash, atLeast(34, hexDigit)),
		f("linear-key", "lin_api_", atLeast(40, alnum)),
		f("notion-token", "ntn_", atLeast(46, alnum)),
		f("figma-token", "figd_", atLeast(38, base64URL)),
		f("prefect-key", "pnu_ pnb_", atLeast(36, alnum)),
		f("readme-key", "rdme_", atLeast(70, lowerAlnum)),
		f("typeform-token", "tfp_", atLeast(40, word)),
		f("adobe-secret", "p8e-", atLeast(32, base64URL)),
		f("apify-token", "apify_api_", atLeast(34, alnum)),
		f("frameio-token", "fio-u-", atLeast(64, base64URL|equals)),
		f("mapbox-token", "sk.eyJ", atLeast(20, base64URL), period, atLeast(20, base64URL)),

		// Key files on one line, as in a kubeconfig or a form.
		f(keyName, keyHeaders(base64Head), atLeast(100, base64Std)),
		f(keyName, base64Head("-----BEGIN EC PARAMETERS-----"), atLeast(200, base64Std)), // long enough for a key to follow
		f(keyName, keyHeaders(url.PathEscape)+keyHeaders(url.QueryEscape), atLeast(64, base64Any|percent)),
		f("docker-config", base64Head(`{"auths":{"`)+" "+base64Head("{\n\t\"auths\": {")+" "+base64Head("{\n  \"auths\": {"), atLeast(40, base64Std)),
		f("google-service-account", base64Head("{\n  \"type\": \"service_account\","), atLeast(100, base64Std)),

		// Signed and encrypted web tokens.
		f("jwt", "eyJ eyAi ewog", atLeast(12, base64URL), period, atLeast(3, base64URL), period, atLeast(8, base64URL)),
		f("jwe", "eyJ", atLeast(12, base64URL), period, atLeast(0, base64URL), period, atLeast(8, base64URL), period, atLeast(1, base64URL), period, atLeast(16, base64URL)),
	}
}

// oldVaultName is the mask of a token whose prefix also starts a field or a method in code.
const oldVaultName = "vault-legacy-token"

// beforeHex lists start with each hex digit after it, as prefixes.
func beforeHex(start string) (prefixes string) {
	for _, b := range "0123456789abcdef" {
		prefixes += start + string(b) + " "
	}
	return prefixes
}

// keyHeaders lists the first lines of private keys, encoded, as prefixes.
func keyHeaders(encode func(string) string) (prefixes string) {
	for _, kind := range []string{"", "RSA ", "DSA ", "EC ", "OPENSSH ", "ENCRYPTED "} {
		prefixes += encode("-----BEGIN "+kind+"PRIVATE KEY-----") + " "
	}
	return prefixes
}

// base64Head returns the characters that text encodes to, whatever follows it.
func base64Head(text string) string {
	return base64.StdEncoding.EncodeToString([]byte(text[:len(text)/3*3]))
}
