// Package fileid tells whether a file is still the one that it was.
package fileid

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"strings"
)

// Stamp returns text that changes whenever the file at path is written,
// replaced, made or removed.
func Stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return "missing"
	}
	return fmt.Sprint(info.Mode(), info.Size(), info.ModTime().UnixNano(), unforgeable(path, info))
}

// SHA256 returns the hex digest of a regular file's content.
func SHA256(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|nonBlocking, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// CheckPin fails unless pin is empty, or the SHA-256 of the file at path.
func CheckPin(path, pin string) error {
	if pin == "" {
		return nil
	}
	sum, err := SHA256(path)
	if err == nil && !strings.EqualFold(sum, pin) {
		return fmt.Errorf("%s does not match its sha256 pin: its digest is %s", path, sum)
	}
	return err
}
