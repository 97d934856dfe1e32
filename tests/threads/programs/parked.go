// Goroutines that wait in several ways, beside one that has ended.
package main

import (
	"sync"
	"time"
)

var first, second sync.Mutex

//go:noinline
func move(from, to *sync.Mutex, ready *sync.WaitGroup) {
	from.Lock()
	ready.Done()
	ready.Wait()
	to.Lock()
}

//go:noinline
func work(jobs chan int) {
	<-jobs
}

//go:noinline
func finish() {
	time.Sleep(time.Millisecond)
}

func main() {
	var ready sync.WaitGroup
	ready.Add(2)
	jobs := make(chan int)
	for range make([]int, 300) {
		go work(jobs)
	}
	go move(&first, &second, &ready)
	go move(&second, &first, &ready)
	go finish()
	time.Sleep(time.Hour)
}
