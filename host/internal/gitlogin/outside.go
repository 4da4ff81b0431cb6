package gitlogin

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/toolhost/toolhost/internal/workspace"
)

// Outside runs the user's own programs, outside the sandbox. No sandboxed program
// may be able to change Git, or anything in the folders of Path.
type Outside struct {
	Git string
	// Path takes the place of the user's PATH, which can lead into the project. It must not be empty.
	Path string
}

// command prepares a program to run away from the project, whose files a version manager's
// shim would obey. It and all that it starts are looked up on Path.
func (o Outside) command(ctx context.Context, program string, arguments ...string) *exec.Cmd {
	file, err := o.find(program)
	cmd := exec.CommandContext(ctx, file, arguments...)
	cmd.Dir, cmd.WaitDelay, cmd.Err = "/", time.Second, err
	cmd.Env = append(os.Environ(), "PATH="+o.Path)
	return cmd
}

func (o Outside) find(program string) (string, error) {
	if strings.Contains(program, "/") {
		return program, nil
	}
	file, err := workspace.Search(filepath.SplitList(o.Path), program)
	if err != nil {
		return "", fmt.Errorf("%s is not installed, or lies where programs can change it", program)
	}
	return file, nil
}

// output returns what a program prints, or "" if it fails.
func (o Outside) output(ctx context.Context, program string, arguments ...string) string {
	out, err := o.command(ctx, program, arguments...).Output()
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(string(out), "\n")
}
