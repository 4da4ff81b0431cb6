package fileid

const nonBlocking = 0

// unforgeable has nothing to add: on Windows an owner can set all of a file's times.
func unforgeable(string) string { return "" }
