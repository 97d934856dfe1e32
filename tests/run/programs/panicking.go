// Ends in the way that its argument names. Importing net gives it cgo, as it does most servers.
package main

import (
	"fmt"
	"io"
	_ "net"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
	"unsafe"
)

func load(shard int) { panic(fmt.Errorf("shard %d is gone", shard)) }

func unlockTwice() { new(sync.Mutex).Unlock() }

// Prints at every depth of small stacks, while signals and the collector interrupt.
func chatter() {
	var descend func(int)
	descend = func(depth int) {
		if println("at", depth); depth < 100 {
			descend(depth + 1)
		}
	}
	var group sync.WaitGroup
	pprof.StartCPUProfile(io.Discard)
	for i := 0; i < 200; i++ {
		group.Add(1)
		go func() { descend(1); runtime.GC(); group.Done() }()
	}
	group.Wait()
}

func main() {
	switch os.Args[1] {
	case "crowd":
		for i := 0; i < 1000; i++ {
			go time.Sleep(time.Hour)
		}
		unlockTwice()
	case "chatter":
		chatter()
	case "torn":
		panic(*(*string)(unsafe.Pointer(&[2]uintptr{0, 5})))
	case "log":
		fmt.Fprintln(os.Stderr, "loading")
	}
	load(7)
}
