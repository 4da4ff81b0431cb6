package fileid

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

const nonBlocking = 0

// unforgeable returns the file's identity and change time, which outlast a
// restored modification time. On Windows a determined owner can set the latter too.
func unforgeable(path string, _ os.FileInfo) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	var identity windows.ByHandleFileInformation
	var basic struct { // FILE_BASIC_INFO
		_       [3]int64
		changed int64
		_       [2]uint32
	}
	handle := windows.Handle(file.Fd())
	_ = windows.GetFileInformationByHandle(handle, &identity)
	_ = windows.GetFileInformationByHandleEx(handle, windows.FileBasicInfo, (*byte)(unsafe.Pointer(&basic)), uint32(unsafe.Sizeof(basic)))
	return fmt.Sprint(identity.VolumeSerialNumber, identity.FileIndexHigh, identity.FileIndexLow, basic.changed)
}
