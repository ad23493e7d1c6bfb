// Package version names this build of the gateway.
package version

import "mcpedge/router/internal/wire"

// Number is set by the linker in a build made with make.
var Number = "dev"

// Implementation is how the gateway introduces itself to clients and nodes.
var Implementation = wire.Marshal(map[string]string{"name": "mcpedge", "version": Number})
