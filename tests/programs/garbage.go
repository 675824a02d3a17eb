// Burns CPU in small calls, and makes work for the collector.
package main

type node struct{ left, right *node }

//go:noinline
func grow(depth int) *node {
	if depth == 0 {
		return &node{}
	}
	return &node{grow(depth - 1), grow(depth - 1)}
}

//go:noinline
func work() {
	for i := 0; i < 60; i++ {
		grow(16)
	}
}

func main() {
	work()
}
