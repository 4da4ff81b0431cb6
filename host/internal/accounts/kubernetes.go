package accounts

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	kubeVariable = "TOOLHOST_KUBERNETES_LOGIN"
	kubeVersion  = "client.authentication.k8s.io/v1"
)

// kubeConfig is what toolhost passes on of a kubeconfig.
type kubeConfig struct {
	APIVersion string        `json:"apiVersion"`
	Kind       string        `json:"kind"`
	Current    string        `json:"current-context"`
	Contexts   []kubeContext `json:"contexts"`
	Clusters   []kubeCluster `json:"clusters"`
	Users      []kubeEntry   `json:"users"`
}

type kubeContext struct {
	Name    string `json:"name"`
	Context struct {
		Cluster   string `json:"cluster"`
		User      string `json:"user"`
		Namespace string `json:"namespace,omitempty"`
	} `json:"context"`
}

type kubeCluster struct {
	Name    string     `json:"name"`
	Cluster kubeServer `json:"cluster"`
}

type kubeServer struct {
	Server    string `json:"server"`
	Name      string `json:"tls-server-name,omitempty"`
	Insecure  bool   `json:"insecure-skip-tls-verify,omitempty"`
	Authority []byte `json:"certificate-authority-data,omitempty"`
	Proxy     string `json:"proxy-url,omitempty"`
}

type kubeEntry struct {
	Name string   `json:"name"`
	User kubeUser `json:"user"`
}

type kubeUser struct {
	Token       string    `json:"token,omitempty"`
	TokenFile   string    `json:"tokenFile,omitempty"`
	Certificate []byte    `json:"client-certificate-data,omitempty"`
	Key         []byte    `json:"client-key-data,omitempty"`
	CertFile    string    `json:"client-certificate,omitempty"`
	KeyFile     string    `json:"client-key,omitempty"`
	Exec        *kubeExec `json:"exec,omitempty"`
	As          string    `json:"as,omitempty"`
	AsUID       string    `json:"as-uid,omitempty"`
	AsGroups    []string  `json:"as-groups,omitempty"`
}

// kubeExec is a credential plugin.
type kubeExec struct {
	APIVersion  string                         `json:"apiVersion"`
	Command     string                         `json:"command"`
	Args        []string                       `json:"args"`
	Env         []struct{ Name, Value string } `json:"env,omitempty"`
	Interactive string                         `json:"interactiveMode"`
}

// kubeCredential is what passes to and from a credential plugin.
type kubeCredential struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Cluster     *kubeServer `json:"cluster,omitempty"`
		Interactive bool        `json:"interactive"`
	} `json:"spec"`
	Status kubeStatus `json:"status,omitzero"`
}

type kubeStatus struct {
	Token       string `json:"token,omitempty"`
	Certificate string `json:"clientCertificateData,omitempty"`
	Key         string `json:"clientKeyData,omitempty"`
}

func findKubernetes(ctx context.Context, user User, call Call) (account, error) {
	files := slices.DeleteFunc(filepath.SplitList(cmp.Or(os.Getenv("KUBECONFIG"), filepath.Join(user.Home, ".kube", "config"))), func(file string) bool { return file == "" })
	if err := user.checkSettings(files...); err != nil {
		return account{}, err
	}
	if subcommand(call.Arguments, "--context", "--namespace", "-n", "--request-timeout") == "config" {
		return listKubernetes(ctx, user)
	}
	chosen := "--context=" + option(call.Arguments, "--context")
	if err := checkKubeSources(ctx, user, files, chosen); err != nil {
		return account{}, err
	}
	config, err := viewKubeConfig(ctx, user, "--minify", "--flatten", "--raw", chosen)
	if err != nil {
		return account{}, err
	}
	if len(config.Contexts) != 1 || len(config.Clusters) != 1 {
		return account{}, errors.New("kubectl has no context with a cluster")
	}
	server := config.Clusters[0].Cluster
	namespace := cmp.Or(option(call.Arguments, "--namespace", "-n"), config.Contexts[0].Context.Namespace, "default")
	shown := fmt.Sprintf("the Kubernetes context %s, at %s, by default in the namespace %s", config.Current, server.Server, namespace)
	// These options make kubectl go by something else, which the approver sees on the command line.
	if cmp.Or(option(call.Arguments, "--kubeconfig"), option(call.Arguments, "--server", "-s"), option(call.Arguments, "--cluster")) != "" {
		shown = "the cluster that its options name, with your login for the Kubernetes context " + config.Current
	}
	return account{
		shown: shown, hosts: []string{hostOf(cmp.Or(server.Proxy, server.Server))},
		fetch: func(ctx context.Context, loan *Loan) error { return config.lend(ctx, user, loan) },
	}, nil
}

// listKubernetes is for `kubectl config`, which reaches no cluster. It gets every context,
// with the names and addresses that go with them, and no credentials.
func listKubernetes(ctx context.Context, user User) (account, error) {
	config, err := viewKubeConfig(ctx, user)
	if err != nil {
		return account{}, err
	}
	for i, entry := range config.Clusters {
		config.Clusters[i].Cluster = kubeServer{Server: entry.Cluster.Server}
	}
	for i := range config.Users {
		config.Users[i].User = kubeUser{}
	}
	return account{shown: "your list of Kubernetes contexts", fetch: func(_ context.Context, loan *Loan) error {
		config.place(loan)
		return nil
	}}, nil
}

// viewKubeConfig has the user's own kubectl merge their files.
func viewKubeConfig(ctx context.Context, user User, options ...string) (config kubeConfig, err error) {
	view, err := user.run(ctx, nil, "kubectl", append([]string{"config", "view", "--output=json"}, options...)...)
	if err == nil && json.Unmarshal(view, &config) != nil {
		err = errors.New("kubectl config view gave no kubeconfig")
	}
	return config, err
}

// checkKubeSources fails if the credentials of the chosen context would come from a hidden path.
func checkKubeSources(ctx context.Context, user User, files []string, chosen string) error {
	if user.Hides == nil {
		return nil
	}
	config, err := viewKubeConfig(ctx, user, "--minify", chosen)
	if err != nil {
		return err
	}
	var paths []string
	for _, entry := range config.Users {
		paths = append(paths, entry.User.TokenFile, entry.User.CertFile, entry.User.KeyFile)
		if helper := entry.User.Exec; helper != nil {
			paths = slices.Concat(paths, []string{helper.Command}, helper.Args, user.stores(helper.Command))
			for _, variable := range helper.Env {
				paths = append(paths, variable.Value)
			}
		}
	}
	// A relative path starts at the file that has it, which the view does not name.
	for _, path := range slices.Clone(paths) {
		for _, file := range files {
			if path != "" && !filepath.IsAbs(path) {
				paths = append(paths, filepath.Join(filepath.Dir(file), path))
			}
		}
	}
	return user.checkShown(paths...)
}

// lend writes the context with a plugin that prints the credentials from the environment.
func (c kubeConfig) lend(ctx context.Context, user User, loan *Loan) (err error) {
	c.Users = slices.Clone(c.Users)
	for i, entry := range c.Users {
		credential := kubeCredential{APIVersion: kubeVersion, Kind: "ExecCredential"}
		credential.Status, err = entry.User.credentials(ctx, user, c.Clusters[0].Cluster)
		status := credential.Status
		encoded, _ := json.Marshal(credential)
		loan.variables[kubeVariable] = string(encoded)
		loan.mask("kubernetes_credential", status.Token, status.Key, strings.ReplaceAll(status.Key, "\n", `\n`), base64.StdEncoding.EncodeToString([]byte(status.Key)))
		c.Users[i].User = kubeUser{As: entry.User.As, AsUID: entry.User.AsUID, AsGroups: entry.User.AsGroups}
		if status != (kubeStatus{}) {
			c.Users[i].User.Exec = &kubeExec{APIVersion: kubeVersion, Command: "printenv", Args: []string{kubeVariable}, Interactive: "Never"}
		}
	}
	c.place(loan)
	return err
}

// place makes c, which must hold no credentials, the program's kubeconfig.
func (c kubeConfig) place(loan *Loan) {
	file, _ := json.Marshal(c)
	loan.file("KUBECONFIG", "kubeconfig", file)
	loan.variables["KUBERC"] = "off"
}

func (u kubeUser) credentials(ctx context.Context, user User, server kubeServer) (kubeStatus, error) {
	status := kubeStatus{Token: u.Token, Certificate: string(u.Certificate), Key: string(u.Key)}
	switch {
	case u.TokenFile != "":
		if err := user.checkSettings(u.TokenFile); err != nil {
			return status, err
		}
		token, err := os.ReadFile(u.TokenFile)
		status.Token = strings.TrimSpace(string(token))
		return status, err
	case status != kubeStatus{}:
		return status, nil
	case u.Exec == nil:
		return status, errors.New("its user has no token, certificate or credential plugin")
	}
	credential := kubeCredential{APIVersion: u.Exec.APIVersion, Kind: "ExecCredential"}
	credential.Spec.Cluster = &server
	request, _ := json.Marshal(credential)
	variables := []string{"KUBERNETES_EXEC_INFO=" + string(request)}
	for _, variable := range u.Exec.Env {
		variables = append(variables, variable.Name+"="+variable.Value)
	}
	answer, err := user.run(ctx, variables, u.Exec.Command, u.Exec.Args...)
	if err == nil && json.Unmarshal(answer, &credential) != nil {
		err = errors.New("its credential plugin gave no ExecCredential")
	}
	return credential.Status, err
}
