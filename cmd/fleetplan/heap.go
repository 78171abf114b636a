package main

import "runtime"

// ballast keeps the garbage collector from running every few megabytes while the
// heap is small, which is most of a short run. It is never touched, so it takes no memory.
var ballast = make([]byte, 24<<20)

func init() { runtime.KeepAlive(ballast) }
