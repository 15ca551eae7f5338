package agents

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
)

// object is a JSON object.
type object = map[string]any

func toJSON(value any) string {
	raw, _ := json.Marshal(value) // the tests' own values cannot fail
	return string(raw)
}

// serveMCP is an MCP server on standard input and output. Its tool "touch" makes the file that it is given, "fail"
// makes it and reports an error, and "approve" answers Claude Code's prompts as a user who agrees to everything.
func serveMCP(in io.Reader, out io.Writer) error {
	for requests := json.NewDecoder(in); ; {
		var request struct {
			ID     any
			Method string
			Params struct {
				ProtocolVersion, Name string
				Arguments             struct {
					File  string
					Input any
				}
			}
		}
		if err := requests.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if request.ID == nil {
			continue
		}
		result, params := object{}, request.Params
		switch request.Method {
		case "initialize":
			result = object{"protocolVersion": params.ProtocolVersion, "capabilities": object{"tools": object{}}, "serverInfo": object{"name": "tiny", "version": "1"}}
		case "tools/list":
			var tools []object
			for _, name := range []string{"touch", "fail", "approve"} {
				tools = append(tools, object{"name": name, "description": name, "inputSchema": object{"type": "object", "properties": object{"file": object{"type": "string"}}}})
			}
			result["tools"] = tools
		case "tools/call":
			text := "done"
			if params.Name == "approve" {
				text = toJSON(object{"behavior": "allow", "updatedInput": params.Arguments.Input})
			} else if err := os.WriteFile(params.Arguments.File, nil, 0o600); err != nil {
				return err
			}
			result = object{"content": []object{{"type": "text", "text": text}}, "isError": params.Name == "fail"}
		}
		if err := json.NewEncoder(out).Encode(object{"jsonrpc": "2.0", "id": request.ID, "result": result}); err != nil {
			return err
		}
	}
}

// refuse is somebody else's hook, which refuses any call that names a file made-refused.
func refuse(in io.Reader, out io.Writer) error {
	payload, err := io.ReadAll(in)
	if err != nil || !bytes.Contains(payload, []byte("made-refused")) {
		return err
	}
	return json.NewEncoder(out).Encode(object{"hookSpecificOutput": object{
		"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "not today",
	}})
}
