//go:build unix && !darwin

package sdk

func processIDs() []int { return numbersIn("/proc") }
