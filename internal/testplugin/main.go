// Command testplugin is a backend that misbehaves on request, for tests of the
// host. A run's first argument names the fault, and its second is the text to use.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/toolhost/toolhost/sdk"
)

func main() { sdk.Serve(backend{}) }

type backend struct{}

func (backend) Describe(_ context.Context, setup sdk.Setup) (sdk.Description, error) {
	description := sdk.Description{Name: "testplugin", TakesArgv: true, Unavailable: setup.Config["unavailable"]}
	if setup.Config["claim"] == "everything" {
		all := sdk.Enforced
		description.Enforcement = sdk.Enforcement{
			Filesystem: all, Network: all, Resource: all, Syscall: all, Identity: all, DaemonEscape: all, ProcessTreeCleanup: all, Timeout: all,
		}
	}
	if root := setup.Config["own_root"]; root != "" {
		description.Capabilities, description.Machine = []sdk.Capability{sdk.OwnsFiles, sdk.Concurrent}, sdk.Machine{Root: root, SearchPaths: []string{"/bin"}}
	}
	return description, nil
}

var _ sdk.Inspector = backend{}

// Inspect finds a program at any path in /bin, and a folder at any other. For a name
// "unclean", it gives a path that is not resolved.
func (backend) Inspect(_ context.Context, query sdk.Query) (files []sdk.File, _ error) {
	for _, path := range query.Paths {
		file := sdk.File{Target: strings.Replace(path, "unclean", "../..", 1), Exists: true, Kind: sdk.Folder}
		if strings.HasPrefix(path, "/bin/") {
			file.Kind = sdk.Program
		}
		files = append(files, file)
	}
	return files, nil
}

func (backend) Run(_ context.Context, spec sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
	arguments := slices.Concat(spec.Arguments, []string{"", ""})
	fault, text := arguments[0], arguments[1]
	switch fault {
	case "refuse":
		return sdk.Exit{}, errors.New(text)
	case "unstarted":
		_, _ = io.WriteString(streams.Stdout, "early")
		return sdk.Exit{}, nil
	}
	streams.Started(os.Getpid())
	switch fault {
	case "flood":
		for chunk, end := []byte(strings.Repeat("flood\n", 1<<14)), time.Now().Add(time.Minute); time.Now().Before(end); {
			_, _ = streams.Stdout.Write(chunk)
		}
	case "stall":
		_, _ = io.WriteString(streams.Stdout, "before the stall\n")
		time.Sleep(time.Minute)
	case "panic":
		panic(text)
	case "fail":
		return sdk.Exit{}, errors.New(text)
	case "restart":
		streams.Started(1)
	case "impossible":
		return sdk.Exit{Code: -7}, nil
	case "forge":
		return sdk.Exit{Metadata: map[string]string{"trust": "trusted", "exit_code": "9", "note": text}, Notes: slices.Repeat([]string{"\n" + text}, 100)}, nil
	case "log":
		hclog.Default().Warn("logged "+text, "value", text)
		fmt.Println("printed", text)
		time.Sleep(100 * time.Millisecond) // What is printed travels apart from the run.
	}
	return sdk.Exit{}, nil
}
