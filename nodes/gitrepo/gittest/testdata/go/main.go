// A server without the SDK, which a sandbox would take minutes to compile.
package main

import (
	"encoding/json"
	"fmt"
	"os"

	"example.com/greeting"
)

func main() {
	results := map[string]string{
		"initialize": `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"go","version":"1"}}`,
		"ping":       `{}`,
		"tools/list": `{"tools":[{"name":"greet","inputSchema":{"type":"object"}}]}`,
		"tools/call": fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, greeting.Text),
	}
	for input := json.NewDecoder(os.Stdin); ; {
		var request struct {
			ID     json.RawMessage
			Method string
		}
		if input.Decode(&request) != nil {
			return
		}
		if result, known := results[request.Method]; known {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", request.ID, result)
		} else if request.ID != nil {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no such method"}}`+"\n", request.ID)
		}
	}
}
