package main

import "fmt"

// Add is in add_arm64.s.
func Add(a, b int) int

func main() {
	fmt.Println(Add(2, 40))
}
