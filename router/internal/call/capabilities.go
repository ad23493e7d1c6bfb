package call

import "mcpedge/router/internal/wire"

// Capabilities is a set of the client capabilities that the gateway can relay.
// Others, such as tasks, are never declared to a node, which could then answer
// in ways that have no route back.
type Capabilities uint16

// The capabilities. Their values are part of signed session IDs.
const (
	Roots Capabilities = 1 << iota
	Sampling
	SamplingContext
	SamplingTools
	FormElicitation
	URLElicitation
	unrelayed

	AllCapabilities = unrelayed - 1
)

var capabilityPaths = []struct {
	capability Capabilities
	path       []string
}{
	{Roots, []string{"roots"}},
	{Sampling, []string{"sampling"}},
	{SamplingContext, []string{"sampling", "context"}},
	{SamplingTools, []string{"sampling", "tools"}},
	{FormElicitation, []string{"elicitation", "form"}},
	{URLElicitation, []string{"elicitation", "url"}},
}

// ParseCapabilities reads what a client declared.
func ParseCapabilities(declared wire.Value) Capabilities {
	var set Capabilities
	if len(declared) <= len(wire.EmptyObject) {
		return set
	}
	for _, known := range capabilityPaths {
		if declared.Get(known.path...).IsObject() {
			set |= known.capability
		}
	}
	// Elicitation without modes is the form mode, from before there were others.
	if !set.Has(URLElicitation) && declared.Get("elicitation").IsObject() {
		set |= FormElicitation
	}
	return set
}

// Has reports whether c includes all of wanted.
func (c Capabilities) Has(wanted Capabilities) bool { return c&wanted == wanted }

// declarations holds every set as JSON, since each modern request carries one.
var declarations = func() (all [AllCapabilities + 1]wire.Value) {
	for set := range AllCapabilities + 1 {
		var declared wire.Object
		for _, known := range capabilityPaths {
			if !set.Has(known.capability) {
				continue
			}
			group, _ := declared.Get(known.path[0]).Object()
			if len(known.path) > 1 {
				group = group.With(known.path[1], wire.EmptyObject)
			}
			declared = declared.With(known.path[0], group.Value())
		}
		all[set] = declared.Value()
	}
	return all
}()

// Declaration returns c as a client declares it.
func (c Capabilities) Declaration() wire.Value { return declarations[c&AllCapabilities] }

// NeededFor returns what a client must have declared to be asked a question.
// No client has what an unknown question needs.
func NeededFor(method string, params wire.Object) Capabilities {
	switch {
	case method == "roots/list":
		return Roots
	case method == "sampling/createMessage" && params.Get("tools") != nil:
		return Sampling | SamplingTools
	case method == "sampling/createMessage":
		return Sampling
	case method == "elicitation/create" && params.Get("mode").Text() == "url":
		return URLElicitation
	case method == "elicitation/create":
		return FormElicitation
	}
	return unrelayed
}
