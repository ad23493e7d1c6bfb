package registry

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	schemaURL         = "tool:///inputSchema"
	maxComplaintBytes = 2000
)

func compileSchema(written []byte) (*jsonschema.Schema, error) {
	var document map[string]any
	if err := json.Unmarshal(written, &document); err != nil || document["type"] != "object" {
		return nil, errors.New(`inputSchema must be a JSON Schema with "type": "object"`)
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, fmt.Errorf("inputSchema: %w", err)
	}
	schema, err := compiler.Compile(schemaURL)
	if err != nil {
		return nil, fmt.Errorf("inputSchema: %s", strings.ReplaceAll(err.Error(), schemaURL, ""))
	}
	return schema, nil
}

// noLoader replaces the library's default, which would read the gateway's files.
type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a $ref must stay within the schema")
}

// checkArguments refuses a repeated key too: the tool might read the one that was not checked.
func checkArguments(schema *jsonschema.Schema, arguments []byte) error {
	var value any
	if err := json.Unmarshal(arguments, &value); err != nil {
		return fmt.Errorf("%.*s", maxComplaintBytes, err)
	}
	if err := schema.Validate(value); err != nil {
		_, causes, _ := strings.Cut(err.Error(), "\n") // The first line only names the schema.
		return fmt.Errorf("%.*s", maxComplaintBytes, causes)
	}
	return nil
}
