package ecs_test

import (
	"testing"

	"github.com/throng-sim/throng/internal/testing/doctest"
)

// The guide quotes the examples, so its code compiles and prints what it says.
func TestTheGuideQuotesTheExamples(t *testing.T) {
	doctest.Quotes(t, "../docs/ecs.md", "example_test.go")
}
