// Package math is a sample MCP server that does arithmetic.
package math

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const instructions = "Arithmetic and statistics: add, subtract, multiply and divide numbers, or summarize a list of them. " +
	"Numbers are 64-bit floating point."

// New returns the server. It keeps no state.
func New() *mcp.Server {
	server := mcp.NewServer(
		&mcp.Implementation{Name: "math", Title: "Math", Version: "1.0.0"},
		&mcp.ServerOptions{Instructions: instructions},
	)
	mcp.AddTool(server, tool("math_add", "Add two numbers: a + b."),
		arithmetic(func(a, b float64) float64 { return a + b }))
	mcp.AddTool(server, tool("math_subtract", "Subtract one number from another: a - b."),
		arithmetic(func(a, b float64) float64 { return a - b }))
	mcp.AddTool(server, tool("math_multiply", "Multiply two numbers: a * b."),
		arithmetic(func(a, b float64) float64 { return a * b }))
	mcp.AddTool(server, tool("math_divide", "Divide one number by another: a / b."), divide)
	mcp.AddTool(server, tool("math_stats", "Give the count, sum, mean, median, minimum and maximum of a list of numbers."), stats)
	return server
}

func tool(name, description string) *mcp.Tool {
	return &mcp.Tool{Name: name, Description: description, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
}

type operands struct {
	A float64 `json:"a" jsonschema:"the first number"`
	B float64 `json:"b" jsonschema:"the second number"`
}

type answer struct {
	Result float64 `json:"result"`
}

// JSON has no way to write infinity.
var errOverflow = errors.New("the result is too large for a 64-bit floating point number")

func arithmetic(operate func(a, b float64) float64) mcp.ToolHandlerFor[operands, answer] {
	return func(_ context.Context, _ *mcp.CallToolRequest, in operands) (*mcp.CallToolResult, answer, error) {
		return finite(operate(in.A, in.B))
	}
}

func divide(_ context.Context, _ *mcp.CallToolRequest, in operands) (*mcp.CallToolResult, answer, error) {
	if in.B == 0 {
		return nil, answer{}, errors.New("cannot divide by zero")
	}
	return finite(in.A / in.B)
}

func finite(result float64) (*mcp.CallToolResult, answer, error) {
	if math.IsInf(result, 0) {
		return nil, answer{}, errOverflow
	}
	return nil, answer{result}, nil
}

type series struct {
	Numbers []float64 `json:"numbers" jsonschema:"at least one number"`
}

type summary struct {
	Count  int     `json:"count"`
	Sum    float64 `json:"sum"`
	Mean   float64 `json:"mean"`
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

func stats(_ context.Context, _ *mcp.CallToolRequest, in series) (*mcp.CallToolResult, summary, error) {
	numbers, count := in.Numbers, len(in.Numbers)
	if count == 0 {
		return nil, summary{}, errors.New("numbers is empty; give at least one")
	}
	slices.Sort(numbers)
	var sum float64
	for _, number := range numbers {
		sum += number
	}
	if math.IsInf(sum, 0) {
		return nil, summary{}, errOverflow
	}
	return nil, summary{
		Count:  count,
		Sum:    sum,
		Mean:   sum / float64(count),
		Median: numbers[(count-1)/2]/2 + numbers[count/2]/2,
		Min:    numbers[0],
		Max:    numbers[count-1],
	}, nil
}
