package redaction

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// expectMasked puts value in place of each § in the texts.
func expectMasked(t *testing.T, name, value string, texts ...string) {
	t.Helper()
	r := mustNew(t, nil, nil)
	for _, text := range texts {
		expect(t, r, strings.ReplaceAll(text, "§", value), strings.ReplaceAll(text, "§", "[REDACTED:"+name+"]"))
	}
}

func TestIssuedCredentialsByTheirPlace(t *testing.T) {
	for seed := range uint64(20) {
		expectMasked(t, "credential", madeUp(seed, 40, base64Chars),
			"[default]\r\naws_secret_access_key = §\r\n", "export AWS_SECRET_ACCESS_KEY=§", `AWS_SECRET_ACCESS_KEY="§"`, `"SecretAccessKey": "§",`, `{\"SessionToken\":\"§\"}`,
			"  secretAccessKey: '§',", "<SecretAccessKey>§</SecretAccessKey>", "AWS Secret Access Key [None]: §\n", "AWS Secret Access Key [****************abcd]: §\n",
			`secret_key = "§"`, `"primaryKey": "§",`, "aws configure set aws_secret_access_key §", "aws_session_token=§", `$env:AWS_SESSION_TOKEN="§"`, `os.environ["AWS_SECRET_ACCESS_KEY"] = "§"`)
		expectMasked(t, "credential", madeUp(seed, 32, []string{alnumChars, "0123456789abcdef"}[seed%2]),
			`"client_secret": "§"`, `"refresh_token":"§"`, `"accessToken": "§",`, "TWILIO_AUTH_TOKEN=§", "    oauth_token: §\n", "X-Vault-Token: §", "Ocp-Apim-Subscription-Key: §",
			"//registry.example/:_authToken=§\n", "_authToken = §", `npmAuthToken: "§"`, "[registries.corp]\ntoken = \"§\"\n", `"identitytoken": "§"`,
			"  user:\n    token: §\n", "\"user\": {\n  \"token\": \"§\"\n", "  client-secret: §\n", `curl -H 'X-Consul-Token: §' x`,
			"https://§@host/x", "https://§:x-oauth-basic@host", "https://§:x-oauth-basic@host:8443/x", "https://§:@host", "curl -u §: host",
			"https://h/x?sv=1&sig=§&se=2", "https://h/?a=b&amp;X-Amz-Signature=§", `"https://h/?a=b\u0026X-Goog-Signature=§"`, "GET /x?access_token=§ HTTP/1.1", "/x?api_key=§#top", "/x?key=§",
			`{"api_key": "§"}`, "apikey: §", "https://h/x.json?auth=§", "curl --oauth2-bearer § h", "credentials \"h.example\" {\n  token = \"§\"\n",
			"tool --token § run", "tool --api-key=§", `["--token", "§"]`)
	}
	id := "AKIA" + madeUp(1, 16, "ABCDEFGH234567")
	secret := madeUp(1, 40, base64Chars)
	expect(t, mustNew(t, nil, nil), id+","+secret+"\n", "[REDACTED:aws-access-key],[REDACTED:credential]\n")
	expect(t, mustNew(t, nil, nil), id+"\t2030-01-02T03:04:05+00:00\t"+secret+"\n", "[REDACTED:aws-access-key]\t2030-01-02T03:04:05+00:00\t[REDACTED:credential]\n")
	expectMasked(t, "authorization", madeUp(1, 32, alnumChars), "api-key: §")
	expectMasked(t, "twilio-token", madeUp(1, 32, "0123456789abcdef"), "AC"+madeUp(2, 32, "0123456789abcdef")+":§", `Client("AC`+madeUp(2, 32, "0123456789abcdef")+`", "§")`)
	expectMasked(t, "vault-unseal-key", madeUp(1, 44, base64Chars), "Unseal Key 1: §\n")
	expectMasked(t, "credential", base64.StdEncoding.EncodeToString([]byte("me:"+madeUp(1, 9, alnumChars))), `{"auths":{"h":{"auth":"§"}}}`, "_auth=§\n", `npmAuthIdent: "§"`)
}

func TestPasswordsByTheirPlace(t *testing.T) {
	for _, password := range []string{"hunter" + "2", madeUp(1, 6, "ghjkmnpq") + "2!x", madeUp(2, 20, alnumChars)} {
		expectMasked(t, "credential", password,
			"host=db user=app password=§ sslmode=require", "host=db password='§'", `"password=§ dbname=x"`, "jdbc:postgresql://db/x?user=app&password=§&ssl=true",
			"jdbc:sqlserver://db;user=sa;password=§;", `"Server=db;User Id=sa;Password=§;Encrypt=true"`, "Server=db; Uid=sa; Pwd = §;", "DRIVER={x};UID=sa;PWD=§", "cache:6380,password=§,ssl=True",
			"machine h.example login me password §\n", "machine h\r\n\tlogin me\r\n\tpassword §\r\n", "default login me password §", "# work, not home\nmachine\th\tlogin me password §", "[pypi]\nusername = me\npassword = §\n", "[client]\npassword=§\n",
			"protocol=https\nhost=h\nusername=me\npassword=§\n", "db.example:5432:orders:app:§\n", "*:*:*:app:§", "//h/:_password=§", "<password>§</password>",
			"PGPASSWORD=§ psql", `"POSTGRES_PASSWORD=§",`, "  MYSQL_ROOT_PASSWORD: §\n", "- name: DB_PASSWORD\n  value: \"§\"\n", `<add key="ClearTextPassword" value="§" />`,
			"tool --password=§ x", "tool --db-password '§'; ls", "java -Dtrust.password=§", "curl -s -u me:§ https://h", "curl -H 'A: b' \\\n  --user 'me:§'", "curl -su me:§", "mysqldump -h mysql -uroot -p§ db",
			"sshpass -p § ssh -p 22 h", "docker login -u me -p §", "redis-cli -a §", "openssl rsa -passin pass:§", "ldapsearch -x -w §", "unzip -P § a.zip", "keytool -storepass §",
			"app:§@tcp(db:3306)/orders", `DSN="app:§@unix(/run/db.sock)/x"`, "jdbc:oracle:thin:app/§@db:1521/x", "machine localhost password § login me",
			"spring.datasource.password=§\n", `{"auths":{"h":{"username":"me","password":"§"}}}`)
		expectMasked(t, "cookie", password, "Cookie: theme=dark; sessionid=§; lang=en-US\r\n", "< set-cookie: sid=§; Path=/a1/b2/c3; HttpOnly", `{"Cookie": "auth=§"}`,
			"Cookie: flag; ids[a]=1; sid=§", "'set-cookie': [\n  'sid=§; Path=/',\n  'auth=§'\n]", `{"name": "Cookie", "value": "sid=§"}`, "HTTP_COOKIE=sid=§", "curl -b 'sid=§' h",
			"curl --cookie 'sid=§' h", ".h.example\tTRUE\t/\tFALSE\t0\tsid\t§\n")
	}
	expectMasked(t, "credential", "a;b"+madeUp(1, 8, alnumChars), "UID=sa;PWD={§};", `Server=db;Password="§"`)
}

func TestKubernetesSecrets(t *testing.T) {
	encoded := base64.StdEncoding.EncodeToString([]byte(madeUp(1, 10, alnumChars)))
	expectMasked(t, "kubernetes-secret", encoded,
		"apiVersion: v1\ndata:\n  a: §\n  b.txt: §\nkind: Secret\nmetadata:\n  name: abcd\n",
		"items:\r\n- apiVersion: v1\r\n  data:\r\n    a: §\r\n  immutable: true\r\n  kind: Secret\r\n",
		"apiVersion: v1\nkind: Secret\nmetadata:\n  name: abcd\ndata:\n  a: § # note\n  b: \"§\"\nstringData:\n  c: §\ntype: Opaque\n---\ndata:\n  a: abcd\n",
		"{\n  \"apiVersion\": \"v1\",\n  \"data\": {\n    \"a\": \"§\",\n    \"b\": \"§\"\n  },\n  \"kind\": \"Secret\"\n}",
		`{"apiVersion":"v1","data":{"a":"§"},"kind":"Secret","metadata":{"name":"abcd"},"stringData":{"b":"§"},"type":"Opaque"}`,
		`"{\"apiVersion\":\"v1\",\"data\":{\"a\":\"§\"},\"kind\":\"Secret\"}"`,
		"kind: Secret\ndata:\n  # note\n  a: §\n", "kind: Secret\ndata: {a: §, b: §}\n",
		"kind: Secret\nmetadata:\n  ownerReferences:\n  - kind: Job\ndata:\n  a: §\n",
		"- apiVersion: v1\n  data:\n    a: §\n  kind: Secret\n- apiVersion: v1\n  data:\n    level: warn\n  kind: ConfigMap\n",
		"apiVersion: v1\ndata:\n  a: "+encoded+"\nkind: ConfigMap\n", "kind: Secret\ndata:\n  a: {{ .Values.a | b64enc }}\n")
}

func TestAzureKeys(t *testing.T) {
	r := mustNew(t, nil, nil)
	for seed := range uint64(50) {
		for name, keys := range map[string][]string{
			"entra-secret": {madeUp(seed, 3, alnumChars) + "8Q~" + madeUp(seed, 33, alnumChars+"~._-") + "a"},
			"azure-key": {
				madeUp(seed, 52, alnumChars) + "JQQJ99" + madeUp(seed, 26, alnumChars),
				madeUp(seed, 76, base64Chars) + "+ASt" + madeUp(seed, 5, base64Chars) + "A==",
			},
		} {
			for _, key := range keys {
				expectMasked(t, name, key, `"password": "§",`, "OPENAI_KEY=§\n")
				got, _ := r.Text("it is " + key + "\n")
				if !regexp.MustCompile(`^it is \S{0,20}\[REDACTED:` + name + "]\n$").MatchString(got) {
					t.Errorf("got %q", got)
				}
				expect(t, r, "it is "+key+"\n", got)
			}
		}
	}
}

// Formats that are cut short and joined anew reach states that single fragments seldom do.
func TestSplicedFormatsWhateverTheWrites(t *testing.T) {
	r := mustNew(t, nil, nil)
	var formats []string
	for _, text := range []string{
		`{"SecretAccessKey": "§",`, "AWS Secret Access Key [None]: §\n", "machine h.example\n login me\n password §\n", "machine h password § login me", "Server=db;Uid=sa;Pwd={a;§};",
		"password=§ host=db", "app:§@tcp(db)/x", ":thin:app/§@db", "h:5432:db:app:§\n", "https://§:x-oauth-basic@h/?sig=§&code=§§", "u://a:password@localhost", "Cookie: a; b[c]=§; sid=\"§\"",
		"'set-cookie': [\n 'sid=§',\n 'b=§']", "h\tTRUE\t/\tFALSE\t0\tsid\t§\n", "curl -b 'sid=§' \\\n -su me:§ ", "mysql -p'§'", "- name: DB_PASSWORD\n  value: §\n", "<password>§</password>",
		"- apiVersion: v1\n  data:\n    # note\n    a: §\n  kind: Secret\n", "  kind: Secret\n  metadata:\n    kind: Job\n  stringData: {a: §}\n", `{"apiVersion":"v1","data":{"a":"§"},"kind":"Secret"}`,
		"it is §" + madeUp(2, 20, alnumChars) + "JQQJ99" + madeUp(3, 26, alnumChars), "abc8Q~§xy", `"AC` + madeUp(1, 32, "0123456789abcdef") + `", "§"`, "AKIA" + strings.Repeat("B", 16) + ",§abcdefgh", " ", "\n",
	} {
		formats = append(formats, strings.ReplaceAll(text, "§", madeUp(1, 32, alnumChars)))
	}
	piece := rapid.Custom(func(t *rapid.T) string {
		text := rapid.SampledFrom(formats).Draw(t, "format")
		start := max(0, rapid.IntRange(-len(text), len(text)).Draw(t, "start"))
		return text[start:max(start, len(text)-max(0, rapid.IntRange(-len(text), len(text)).Draw(t, "cut")))]
	})
	rapid.Check(t, func(t *rapid.T) {
		input := strings.Join(rapid.SliceOfN(piece, 1, 30).Draw(t, "pieces"), "")
		checkProperties(t, r, input, []int{1})
		checkProperties(t, r, input, rapid.SliceOfN(rapid.IntRange(1, 100), 1, 4).Draw(t, "sizes"))
	})
}

// A credential can read as a name by chance, but seldom.
func TestFewRandomCredentialsPassForNames(t *testing.T) {
	r := mustNew(t, nil, nil)
	for _, place := range []string{"API_KEY=§", "/x?token=§", "Cookie: a=§", "it is s.§."} {
		missed := 0
		for seed := range uint64(2000) {
			if _, counts := r.Text(strings.Replace(place, "§", madeUp(seed, 24, alnumChars), 1)); counts.Redactions == 0 {
				missed++
			}
		}
		if missed > 2 {
			t.Errorf("%s: %d of 2000 were missed", place, missed)
		}
	}
}

func TestAnOversizedSecretIsMaskedUpToTheLimit(t *testing.T) {
	encoded := madeUp(1, 1024, base64Chars)
	got, _ := stream(mustNew(t, nil, nil), "apiVersion: v1\ndata:\n"+strings.Repeat("  a: "+encoded+"\n", 200)+"kind: Secret\n", 4096)
	if shown := strings.Index(got, encoded); shown >= 0 && strings.Count(got[:shown], maskOpen) < 127 {
		t.Errorf("a value is shown at %d", shown)
	}
}

func TestCodeAndFixturesStay(t *testing.T) {
	r := mustNew(t, nil, nil)
	for line := range strings.Lines(`postgres://postgres:postgres@localhost mysql://root:password@127.0.0.1:3306/x amqp://guest:guest@mq.corp.net redis://:secret@cache
		{'Authorization': 'Bearer test-token'}, "Authorization: Bearer fake-token-123"
		connect(host=host, user=user, password=password) connect(user=self.user, password=self.password) login(password=new_password1)
		tool --password=$PW --token "${TOKEN}" --password=<password> --password PASSWORD --password-file=/run/secrets/db1 --no-password orders2024
		the --password option and the --token argument; --page-token=Zm9vYmFy1x2y3z4QQ --secret id=npm,src=a
		host=%s password=%s; Server=db;Password={password}; f"user={u} password={cfg['pw']}" host=db password=changeme
		password = getpass.getpass("Password: ")
		password = config["db2"]["password"]
		password: Optional[str] = None
		password: process.env.DB_PASSWORD2
		const token = "0123456789abcdef0123456789abcdef"; token := lexer.Next2(); {"password": "p@ssw0rd!"}
		accessToken: oauth2AccessTokenFromStore, secretAccessKey: credentials.secretAccessKey, clientSecret: 'your-client-secret'
		NextToken: AAE3x9Kq27ZpL0vB81mQ
		_authToken=${NPM_TOKEN} Cookie: theme=dark; name=value Set-Cookie: session=; Max-Age=0
		docker run -u 1000:1000 -p 5432:5432 mysql -p orders2024; mkdir -p build2/x; curl -u "$USER:$PASS" h
		PWD=/home/me/src2 main.go:5432:17:note:something ssh://deploy-production-user@host s.handleIncomingConnection s.maxHTTP2HeaderListSizeKB
		--- PASS: TestParse/7f3a9c01e2 root:root@tcp(db:3306)/x root:password@tcp(db)/x "%s:%s@tcp(%s)/x" badge.svg?token=bRzR3RyOXZ Cookie: _ga=GA1.2.17735.16409
		--- PASS: TestSHA256/x7Gq2pL9
		"user="+user+" password="+pw2+" dbname=x", "PWD="+cmd.Dir, "GOROOT="+root; "host=db password='" + pw2 + "'"; /(host=a&password=)([^&]+)/
		{accessToken:p,idToken:e.idToken2,x:1}
		pwd = self.ftp.pwd()
		private_key = ed25519.Ed25519PrivateKey.from_private_bytes(secret)
		client_secret: this.#auth.clientSecret
		private_key = $dir/intermediate_ca.key
		enter the machine name, your login name password combination`) {
		expect(t, r, line, line)
	}
}
