package accounts

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/internal/lazy"
)

const awsVariable = "TOOLHOST_AWS_LOGIN"

// awsCredentials are what a credential_process prints.
type awsCredentials struct {
	Version         int
	AccessKeyID     string `json:"AccessKeyId"`
	SecretAccessKey string
	SessionToken    string `json:",omitempty"`
}

var awsProfileName = lazy.Regexp(`^\w[\w.@+/:-]*$`)

func (u User) awsFiles() (config, keys string) {
	return cmp.Or(os.Getenv("AWS_CONFIG_FILE"), filepath.Join(u.Home, ".aws", "config")),
		cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), filepath.Join(u.Home, ".aws", "credentials"))
}

func findAWS(_ context.Context, user User, call Call) (account, error) {
	if call.Program == "aws" && subcommand(call.Arguments, "--profile", "--region", "--output") == "configure" && slices.Contains(call.Arguments, "list-profiles") {
		return listAWS(user)
	}
	_, keysFile := user.awsFiles()
	named, keys := "", awsCredentials{1, os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN")}
	if call.Program == "aws" {
		named = option(call.Arguments, "--profile")
	}
	// As for the AWS CLI, keys in the environment yield only to --profile.
	usesKeys := keys.AccessKeyID != "" && named == ""
	config, err := readAWSConfig(user, usesKeys)
	if err != nil {
		return account{}, err
	}
	if _, err := os.Stat(keysFile); call.Program != "aws" && !usesKeys && err != nil && config == nil {
		return account{}, nil
	}
	profile := cmp.Or(named, os.Getenv("AWS_PROFILE"), os.Getenv("AWS_DEFAULT_PROFILE"), "default")
	if !awsProfileName().MatchString(profile) {
		return account{}, errors.New("the profile's name has characters that toolhost does not pass on")
	}
	settings := user.awsSettings(string(config), profile)
	if err := user.checkShown(settings["web_identity_token_file"], os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")); err != nil && !usesKeys {
		return account{}, err
	}
	shown := "the AWS profile " + profile
	if usesKeys {
		shown = "the AWS account of the key in AWS_ACCESS_KEY_ID"
	} else if id := cmp.Or(settings["role_arn"], settings["sso_account_id"], settings["aws_account_id"]); id != "" {
		shown += " (" + id + ")"
	}
	if region := cmp.Or(option(call.Arguments, "--region"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), settings["region"]); region != "" {
		shown += ", in " + region
	}
	hosts := []string{"*.amazonaws.com", "*.amazonaws.com.cn", "*.api.aws"}
	if endpoint := cmp.Or(os.Getenv("AWS_ENDPOINT_URL"), settings["endpoint_url"]); endpoint != "" {
		shown, hosts = shown+", at "+hostOf(endpoint), []string{hostOf(endpoint)}
	}

	endpoints := awsEndpoints(string(config), settings["services"])
	for _, service := range slices.Sorted(maps.Keys(endpoints)) {
		host := hostOf(endpoints[service])
		shown, hosts = shown+", with "+service+" at "+host, append(hosts, host)
	}
	return account{shown, hosts, func(ctx context.Context, loan *Loan) error {
		lent := keys
		if !usesKeys {
			var err error
			if lent, err = exportAWS(ctx, user, named); err != nil {
				return err
			}
		}
		lent.lend(loan, profile, settings, endpoints)
		return nil
	}}, nil
}

// listAWS is for `aws configure list-profiles`. It gets the name of every profile, and no more.
func listAWS(user User) (account, error) {
	if _, err := readAWSConfig(user, false); err != nil {
		return account{}, err
	}
	return account{shown: "your list of AWS profiles", fetch: func(ctx context.Context, loan *Loan) error {
		names, err := user.run(ctx, nil, "aws", "configure", "list-profiles")
		var config []byte
		for name := range strings.Lines(string(names)) {
			config = fmt.Appendf(config, "[profile %q]\n", strings.TrimSpace(name))
		}
		loan.file("AWS_CONFIG_FILE", "aws-config", config)
		return err
	}}, nil
}

// readAWSConfig returns the config file, or nil if there is none. Keys from the
// environment need none of the files, and do without one that is hidden.
func readAWSConfig(user User, usesKeys bool) ([]byte, error) {
	configFile, keysFile := user.awsFiles()
	var err error
	switch {
	case !usesKeys:
		err = cmp.Or(user.checkShown(user.stores("aws")...), user.checkSettings(configFile, keysFile))
	case user.checkShown(configFile) != nil:
		return nil, nil
	default:
		err = user.checkSettings(configFile)
	}
	if err != nil {
		return nil, err
	}
	config, _ := os.ReadFile(configFile)
	return config, nil
}

// exportAWS has the user's own CLI do whatever it takes: single sign-on, a role or a helper.
func exportAWS(ctx context.Context, user User, profile string) (keys awsCredentials, err error) {
	arguments := []string{"configure", "export-credentials", "--format", "process"}
	if profile != "" {
		arguments = append(arguments, "--profile", profile)
	}
	output, err := user.run(ctx, nil, "aws", arguments...)
	if err == nil && json.Unmarshal(output, &keys) != nil {
		err = errors.New("aws configure export-credentials gave no credentials")
	}
	return keys, err
}

// lend writes one profile, whose credential_process prints the keys from the environment.
func (c awsCredentials) lend(loan *Loan, profile string, settings, endpoints map[string]string) {
	config := fmt.Sprintf("[profile %s]\ncredential_process = printenv %s\n", profile, awsVariable)
	if profile == "default" {
		config = strings.Replace(config, "profile ", "", 1)
	}
	for _, name := range []string{"region", "output", "endpoint_url", "use_fips_endpoint", "use_dualstack_endpoint"} {
		if settings[name] != "" {
			config += name + " = " + settings[name] + "\n"
		}
	}
	if len(endpoints) > 0 {
		config += fmt.Sprintf("services = %s\n[services %[1]s]\n", settings["services"])
	}
	for _, service := range slices.Sorted(maps.Keys(endpoints)) {
		config += service + " =\n  endpoint_url = " + endpoints[service] + "\n"
	}
	encoded, _ := json.Marshal(c)
	loan.unset("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SHARED_CREDENTIALS_FILE", "AWS_DEFAULT_PROFILE", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE")
	loan.file("AWS_CONFIG_FILE", "aws-config", []byte(config))
	loan.variables[awsVariable], loan.variables["AWS_PROFILE"], loan.variables["AWS_EC2_METADATA_DISABLED"] = string(encoded), profile, "true"
	loan.mask("aws_credential", c.AccessKeyID, c.SecretAccessKey, c.SessionToken)
}

// awsSettings returns the settings of one profile, given the text of the config file.
// As for the AWS CLI, those in the credentials file win.
func (u User) awsSettings(config, profile string) map[string]string {
	headers := []string{"profile " + profile}
	if profile == "default" {
		headers = append(headers, profile)
	}
	settings := maps.Collect(awsSection(config, headers...))
	if _, keysFile := u.awsFiles(); u.checkSettings(keysFile) == nil {
		keys, _ := os.ReadFile(keysFile)
		maps.Insert(settings, awsSection(string(keys), profile))
	}
	return settings
}

// awsEndpoints returns the address of each service that has its own in a section of services.
func awsEndpoints(config, section string) map[string]string {
	endpoints, service := map[string]string{}, ""
	for name, value := range awsSection(config, "services "+section) {
		if value == "" {
			service = name
		} else if name == "endpoint_url" && service != "" {
			endpoints[service] = value
		}
	}
	return endpoints
}

// awsSection yields the names and values under some headers, in the text of an AWS file.
func awsSection(text string, headers ...string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		within := false
		for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
			line = strings.TrimSpace(line)
			if header, isHeader := strings.CutPrefix(line, "["); isHeader {
				header, _, _ = strings.Cut(header, "]")
				within = slices.Contains(headers, strings.Join(strings.Fields(header), " "))
				continue
			}
			name, value, isSetting := strings.Cut(line, "=")
			if !within || !isSetting || line[0] == '#' || line[0] == ';' {
				continue
			}
			if !yield(strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value)) {
				return
			}
		}
	}
}
