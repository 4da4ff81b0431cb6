package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

const (
	maxPathBytes = 4096
	maxLinks     = 63
)

var (
	errDevice    = errors.New("it names a device")
	errAmbiguous = errors.New("programs differ on which file it names")
)

// Resolve walks path from dir as Windows would: ".." is taken out first, then
// links and junctions are followed. Each name comes back as it is stored, and
// a stream stands for its file. The path need not exist.
func Resolve(dir, path string) (string, error) { return resolve(dir, path, readLink) }

func resolve(dir, path string, readLink func(string) (string, error)) (string, error) {
	if len(path) > maxPathBytes {
		return "", syscall.ENAMETOOLONG
	}
	home := filepath.VolumeName(dir)
	for range maxLinks {
		full, err := absolute(dir, path)
		if err != nil {
			return "", err
		}
		volume := filepath.VolumeName(full)
		if !isShare(volume) {
			volume = strings.ToUpper(volume)
		} else if !strings.EqualFold(volume, home) {
			return full, nil // Merely looking would sign in to that server.
		}
		if dir, path, err = walk(volume+`\`, strings.TrimPrefix(full[len(volume):], `\`), readLink); err != nil || path == "" {
			return dir, err
		}
	}
	return "", syscall.ELOOP
}

// absolute returns the clean path, on a drive or a share, that path means from dir.
func absolute(dir, path string) (string, error) {
	path = filepath.FromSlash(path)
	volume := filepath.VolumeName(path)
	switch {
	case strings.HasPrefix(path, `\\?`), strings.HasPrefix(path, `\\.`), strings.HasPrefix(path, `\??`):
		return "", errDevice
	case filepath.IsAbs(path), isShare(path):
		return filepath.Clean(path), nil
	case volume != "" && !strings.EqualFold(volume, filepath.VolumeName(dir)):
		return "", errAmbiguous // D:x starts at a process's own current folder on D:.
	case strings.HasPrefix(path, `\`):
		return filepath.Clean(filepath.VolumeName(dir) + path), nil
	}
	return filepath.Join(dir, path[len(volume):]), nil
}

// walk goes down from dir to the end of path, or to its first link. Then it
// returns the link's folder, and what is left to resolve from there.
func walk(dir, path string, readLink func(string) (string, error)) (reached, rest string, _ error) {
	for path != "" {
		var written string
		written, path, _ = strings.Cut(path, `\`)
		file, _, _ := strings.Cut(written, ":")
		name := strings.TrimRight(file, ". ")
		if name != file {
			// Windows drops these from a last name, but a program can ask it not to.
			_, err := os.Lstat(verbatim(dir, file))
			if err == nil || path != "" || (name == "" && strings.Contains(file, " ")) {
				return "", "", errAmbiguous
			}
		}
		if name == "" {
			continue
		} else if !filepath.IsLocal(name) {
			return "", "", errDevice
		}
		next := filepath.Join(dir, storedName(dir, name))
		if target, err := readLink(next); err == nil {
			return dir, filepath.Join(target, path), nil
		}
		dir = next
	}
	return dir, "", nil
}

// readLink is os.Readlink, but names a mounted volume by its first mount point.
// That one is an ordinary folder.
func readLink(path string) (string, error) {
	target, err := os.Readlink(path)
	if err != nil || !strings.HasPrefix(target, `\\?\Volume{`) {
		return target, err
	}
	volume := filepath.VolumeName(target)
	var mounts [maxPathBytes]uint16
	if windows.GetVolumePathNamesForVolumeName(windows.StringToUTF16Ptr(volume+`\`), &mounts[0], maxPathBytes, new(uint32)) != nil || mounts[0] == 0 {
		return target, nil
	}
	if target = filepath.Join(windows.UTF16ToString(mounts[:]), target[len(volume):]); strings.EqualFold(target, path) {
		return "", syscall.EINVAL
	}
	return target, nil
}

func isShare(path string) bool { return strings.HasPrefix(path, `\\`) }

// verbatim returns the path to name that Windows does not tidy.
func verbatim(dir, name string) string {
	path := strings.TrimSuffix(dir, `\`) + `\` + name
	if isShare(path) {
		return `\\?\UNC` + path[1:]
	}
	return `\\?\` + path
}

// storedName returns the long name, in its true case, of what name means in dir.
func storedName(dir, name string) string {
	pattern, err := windows.UTF16PtrFromString(verbatim(dir, name))
	if err != nil || strings.ContainsAny(name, `*?<>":`) {
		return name
	}
	var found windows.Win32finddata
	search, err := windows.FindFirstFile(pattern, &found)
	if err != nil {
		return name
	}
	_ = windows.FindClose(search)
	return windows.UTF16ToString(found.FileName[:])
}
