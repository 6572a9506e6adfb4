package main

import "testing"

func TestAdd(t *testing.T) {
	if sum := Add(2, 40); sum != 42 {
		t.Errorf("Add(2, 40) = %d", sum)
	}
}
