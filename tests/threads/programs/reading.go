// A goroutine in a system call, whose last saved frame pointer now leads into its data.
package main

import "syscall"

var kept []byte

//go:noinline
func touch(bytes []byte) {
	bytes[0] = 1
}

//go:noinline
func growStack() {
	var bytes [32768]byte
	touch(bytes[:])
}

//go:noinline
func serve(descriptor int) {
	var bytes [4096]byte
	for index := range bytes {
		bytes[index] = 0x5A
	}
	syscall.Read(descriptor, bytes[:1])
}

func main() {
	var ends [2]int
	syscall.Pipe(ends[:])
	growStack()
	kept = make([]byte, 100000)
	serve(ends[0])
}
