//go:build linux

package acceptance

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolhost/toolhost/internal/testbin"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// specialistsVariable names a folder with kubectl, kube-apiserver, etcd, gh, aws and terraform.
const specialistsVariable = "TOOLHOST_TEST_SPECIALISTS"

// specialist is somebody whose project has the starter policy and one more pack.
type specialist struct {
	t             *testing.T
	home, project string
	variables     []string
	// secret is the credential that no output may show.
	secret string
}

func newSpecialist(t *testing.T, pack string) *specialist {
	s := &specialist{t: t, home: t.TempDir(), project: t.TempDir(), secret: strings.ToLower(rand.Text())}
	t.Cleanup(func() { removeAll(s.home) })
	node, err := exec.LookPath("node")
	must(t, err)
	s.variables = []string{
		"HOME=" + s.home, "XDG_STATE_HOME=" + s.home + "/state", "AWS_EC2_METADATA_DISABLED=true",
		"PATH=" + s.home + "/bin:" + os.Getenv(specialistsVariable) + ":" + filepath.Dir(node) + ":/usr/bin:/bin",
	}
	s.toolhost("init")
	policy := filepath.Join(s.project, "toolhost.hcl")
	s.write(policy, read(t, policy)+fmt.Sprintf("use %q {}\n", pack))
	s.toolhost("trust", "--yes")
	return s
}

func (s *specialist) write(path, text string) {
	must(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(s.t, os.WriteFile(path, []byte(text), 0o755))
}

func (s *specialist) toolhost(args ...string) string {
	s.t.Helper()
	cmd := exec.Command(testbin.Path(s.t, "cmd/toolhost"), args...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.project, s.variables, s.t.Output()
	output, _ := cmd.Output()
	if strings.Contains(string(output), s.secret) {
		s.t.Errorf("%q showed the credential:\n%s", args, output)
	}
	return string(output)
}

func (s *specialist) call(args ...string) (result evidence.Envelope) {
	s.t.Helper()
	must(s.t, json.Unmarshal([]byte(s.toolhost(args...)), &result))
	return result
}

func shellCall(command string) []string {
	return []string{"shell", "--json", "--provenance", "untrusted", command}
}

// free runs a command that must not ask, and whose output must have some text.
func (s *specialist) free(command, want string) evidence.Envelope {
	s.t.Helper()
	result := s.call(shellCall(command)...)
	if result.Error != nil || !strings.Contains(result.Stdout+result.Stderr+strings.Join(result.Notes, " "), want) {
		s.t.Fatalf("%s: want %q in %+v", command, want, result)
	}
	return result
}

// approve has a call ask, in a question that must show some text, and approves it.
func (s *specialist) approve(shown string, args ...string) {
	s.t.Helper()
	pending := s.call(args...)
	if question := s.toolhost("approvals", "list"); pending.ApprovalID == "" || !strings.Contains(question, shown) {
		s.t.Fatalf("%q gave %+v, and the question should show %q:\n%s", args, pending, shown, question)
	}
	s.toolhost("approvals", "approve", pending.ApprovalID)
}

func (s *specialist) asked(command, shown, want string) {
	s.t.Helper()
	s.approve(shown, shellCall(command)...)
	s.free(command, want)
}

// daemon starts a server that ends with the test.
func (s *specialist) daemon(name string, args ...string) {
	cmd := exec.Command(filepath.Join(os.Getenv(specialistsVariable), name), args...)
	cmd.Dir, cmd.Env = s.home, []string{"HOME=" + s.home}
	must(s.t, cmd.Start())
	s.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

// TestRealSpecialists runs the packs' real programs against servers of its own.
func TestRealSpecialists(t *testing.T) {
	if os.Getenv(specialistsVariable) == "" || os.Getenv(agentsVariable) == "" {
		testbin.Skip(t, specialistsVariable+" or "+agentsVariable+" is not set; see CONTRIBUTING.md")
	}
	if !withoutNetwork(t) {
		return
	}
	tests := map[string]func(*specialist){"kubectl": (*specialist).kubectl, "gh": (*specialist).gh, "aws": (*specialist).aws, "terraform": (*specialist).terraform}
	for _, agent := range helperAgents {
		tests[agent.name] = agent.test
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newSpecialist(t, name))
		})
	}
}

func (s *specialist) startCluster() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(s.t, err)
	encoded, err := x509.MarshalECPrivateKey(key)
	must(s.t, err)
	s.write(s.home+"/accounts.key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded})))
	s.write(s.home+"/tokens.csv", s.secret+",admin,1,system:masters\n")
	s.daemon("etcd", "--unsafe-no-fsync")
	s.daemon("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1", "--advertise-address=192.0.2.1", "--endpoint-reconciler-type=none",
		"--cert-dir=certs", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--service-cluster-ip-range=198.51.100.0/24",
		"--service-account-issuer=test", "--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key")
}

func (s *specialist) kubectl() {
	s.startCluster()
	// As for a cloud's cluster, a helper gets the token from a file that stays outside.
	s.write(s.home+"/bin/get-token", `#!/bin/sh
printf '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"%s"}}' "$(cut -d, -f1 "$HOME/tokens.csv")"`)
	config := `
current-context: dev
clusters: [{name: c, cluster: {server: "https://127.0.0.1:6443", certificate-authority: ../certs/apiserver.crt}}]
contexts: [{name: dev, context: {cluster: c, user: helped}}, {name: prod, context: {cluster: c, user: plain, namespace: kube-public}}]
users:
- {name: helped, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: get-token, interactiveMode: Never}}}
- {name: plain, user: {token: ` + s.secret + `}}`
	s.write(s.home+"/.kube/config", config)
	for deadline := time.Now().Add(12 * patience); !strings.Contains(s.toolhost("run", "--", "kubectl", "get", "namespace", "default"), "Active"); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			s.t.Fatal("the cluster did not answer")
		}
	}

	s.asked("kubectl create secret generic db --from-literal=a=b", "context dev, at https://127.0.0.1:6443", "secret/db created")
	s.asked("kubectl get pods,secrets", "prints credentials", "secret/db")
	s.free("kubectl --context prod auth whoami", "admin")
	s.free("kubectl config get-contexts -o name", "dev\nprod\n")
	s.free("kubectl --context prod config current-context", "dev\n")
	s.asked("kubectl config view --raw", "your list of Kubernetes contexts", "- name: plain\n  user: {}")
	s.free("kubectl -n config get namespace default", "Active")
	s.asked("kubectl --context=prod create configmap c", "context prod, at https://127.0.0.1:6443, by default in the namespace kube-public", "created")
	s.asked("kubectl get namespace default -o go-template-file=/proc/self/environ", "prints a file", "[REDACTED:kubernetes_credential]")
	s.free("cat "+s.home+"/.kube/config", "No such file")
	if piped := s.free("kubectl get namespaces 2>&1 | cat", "kubectl gets its login and hosts only when it is the whole call"); strings.Contains(piped.Stdout, "Active") {
		s.t.Errorf("a part of a call reached the cluster: %+v", piped)
	}

	// Settings that a program could have written would run their helper outside.
	s.write(s.project+"/kubeconfig", strings.Replace(config, "../certs", s.home+"/certs", 1))
	s.variables = append(s.variables, "KUBECONFIG="+s.project+"/kubeconfig")
	s.free("kubectl get namespaces", "lie where programs can change them")
}

// recorder is a server that keeps each request's first line and Authorization header.
type recorder struct {
	mu    sync.Mutex
	seen  string
	reply string
}

func (r *recorder) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	body, _ := io.ReadAll(request.Body)
	r.seen += fmt.Sprintln(request.Method, request.URL.Path, request.Header.Get("Authorization"), string(body))
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, r.reply)
}

func (r *recorder) expect(t *testing.T, want string) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !strings.Contains(r.seen, want) {
		t.Errorf("the server saw no %q in:\n%s", want, r.seen)
	}
}

func (s *specialist) gh() {
	api := &recorder{reply: `{"login": "echo ` + s.secret + `"}`}
	server := httptest.NewUnstartedServer(api)
	listener, err := net.Listen("tcp", "127.0.0.1:443")
	must(s.t, err)
	server.Listener = listener
	server.StartTLS()
	defer server.Close()
	s.write(s.home+"/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	s.write(s.home+"/.config/gh/config.yml", "version: 1\n")
	s.write(s.home+"/.config/gh/hosts.yml", "127.0.0.1:\n  user: a\n  oauth_token: "+s.secret+"\n")
	s.variables = append(s.variables, "GH_HOST=127.0.0.1", "SSL_CERT_FILE="+s.home+"/ca.pem")
	s.free("git init -q && git remote add origin git@127.0.0.1:acme/web.git", "")

	s.free("gh api user --jq .login", "echo [REDACTED:")
	api.expect(s.t, "GET /api/v3/user token "+s.secret)
	s.asked("gh api -X DELETE 'repos/{owner}/{repo}'", "in the repository acme/web", "login")
	api.expect(s.t, "DELETE /api/v3/repos/acme/web token "+s.secret)
	s.asked("gh auth token", "127.0.0.1 with your login", "[REDACTED:")
}

func (s *specialist) aws() {
	api := &recorder{reply: `{"TableNames": ["orders", "` + s.secret + `"]}`}
	server := httptest.NewServer(api)
	defer server.Close()
	s.write(s.home+"/.aws/config", "[profile other]\n[profile dev]\nregion = eu-west-1\nendpoint_url = "+server.URL+"\n")
	s.write(s.home+"/.aws/credentials", "[dev]\naws_access_key_id = madeupkeyid\naws_secret_access_key = "+s.secret+"\n")
	s.free("aws dynamodb list-tables --profile dev", "[REDACTED:aws_credential]")
	api.expect(s.t, "Credential=madeupkeyid/")
	s.free("aws configure list-profiles", "other\ndev\n")
	s.variables = append(s.variables, "AWS_PROFILE=dev")
	s.asked("aws dynamodb delete-table --table-name orders", "the AWS profile dev, in eu-west-1", "")
	api.expect(s.t, `"TableName": "orders"`)
	s.write(s.home+"/.aws/config", "[profile dev]\nregion = eu-west-1\nservices = own\n[services own]\ndynamodb =\n  endpoint_url = "+server.URL+"\n")
	s.free("aws dynamodb list-tables", "orders")
}

func (s *specialist) terraform() {
	s.write(s.home+"/.terraform.d/credentials.tfrc.json", `{"credentials": {"app.example.com": {"token": "`+s.secret+`"}}}`)
	s.write(s.project+"/main.tf", `resource "terraform_data" "x" {
  provisioner "local-exec" {
    command = "echo has $TF_TOKEN_app_example_com"
  }
}
`)
	s.free("terraform fmt -check && terraform validate -no-color", "valid")
	s.asked("terraform apply -auto-approve -no-color", "the Terraform workspace default of "+s.project+", with your login for app.example.com", "has [REDACTED:")
}

// helperAgent says how a pack's agent is given a mock model, and which of its tools runs commands.
type helperAgent struct {
	name, script, tool string
	// key and address are the variables of its login.
	key, address string
}

var helperAgents = []helperAgent{
	{"claude", "@anthropic-ai/claude-code/cli-wrapper.cjs", "Bash", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"},
	{"codex", "@openai/codex/bin/codex.js", "exec_command", "OPENAI_API_KEY", "OPENAI_BASE_URL"},
	{"gemini", "@google/gemini-cli/bundle/gemini.js", "run_shell_command", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"},
}

// test starts the agent as a job, with the very line that the skill gives a model.
func (a helperAgent) test(s *specialist) {
	model := &mockModel{tool: a.tool, command: "echo $((6*7)) >answer; ls " + s.home + "/state/toolhost/*/approvals"}
	var sentKey atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(fmt.Sprint(r.Header), s.secret) {
			sentKey.Store(true)
		}
		model.ServeHTTP(w, r)
	}))
	defer server.Close()
	installed := filepath.Join(s.home, ".npm-global")
	must(s.t, os.MkdirAll(installed+"/lib", 0o755))
	must(s.t, exec.Command("cp", "-al", filepath.Join(os.Getenv(agentsVariable), "node_modules"), installed+"/lib").Run())
	s.write(installed+"/bin/"+a.name, "#!/bin/sh\nexec node "+installed+"/lib/node_modules/"+a.script+` "$@"`)
	s.variables = append(s.variables, a.key+"="+s.secret, a.address+"="+server.URL, strings.Replace(s.variables[3], "=", "="+installed+"/bin:", 1))

	s.free(`echo "key:$`+a.key+`:"`, "key::")
	example := regexp.MustCompile("`(" + a.name + " .*TASK.*)`").FindStringSubmatch(s.toolhost("skill"))
	if example == nil {
		s.t.Fatal("the skill has no example")
	}
	start := []string{"jobs", "start", "--json", "--stdin", os.DevNull, "--shell", example[1]}
	s.approve("use your "+a.key, start...)
	if found, _ := filepath.Glob(s.home + "/state/toolhost/*/approvals"); len(found) == 0 {
		s.t.Fatal("the approvals are not where the agent is told to look")
	}
	id := s.call(start...).OperationID
	if output := s.toolhost("jobs", "logs", "-f", id); !strings.Contains(output, "Done.") {
		s.t.Fatalf("the agent said %q", output)
	}
	changes := cmp.Or(s.call("jobs", "stop", "--json", id).Changes, new(evidence.Changes))
	if last := model.requests[len(model.requests)-1]; !sentKey.Load() || changes.Added != 1 || read(s.t, s.project+"/answer") != "42\n" || !strings.Contains(last, "No such file") {
		s.t.Errorf("sent its key: %t; changed %+v; was offered %s; or it saw the approvals", sentKey.Load(), changes, toolNames(last))
	}
}
