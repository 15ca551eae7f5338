package geminicli

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
)

// projectFolder returns Gemini CLI's folder for the project, given the name of a session file in it, or else "".
func projectFolder(name string) string {
	if at := strings.LastIndex(strings.ReplaceAll(name, `\`, "/"), "/chats/"); at > 0 {
		return name[:at]
	}
	return ""
}

// findWorkspace returns the folder that the session was started in, or "". The file has only its SHA-256. A file beside the
// sessions names it. Where that is missing, as for a copy or an older version, it is among the paths that the file mentions.
func findWorkspace(name string, start []byte) string {
	hash := gjson.GetBytes(start, "projectHash").Str
	if folder := projectFolder(name); folder != "" {
		root := strings.TrimSpace(string(adapter.ReadStart(filepath.Join(folder, ".project_root"), 4<<10)))
		if root != "" && hashOf(root) == hash {
			return root
		} else if root != "" { // on Windows that file has it in lower case
			return cmp.Or(findByHash(start, hash), root)
		}
	}
	return findByHash(start, hash)
}

func hashOf(folder string) string {
	sum := sha256.Sum256([]byte(folder))
	return hex.EncodeToString(sum[:])
}

// pathStart matches from where an absolute path begins in a line, for as long as a workspace's may be.
var pathStart = regexp.MustCompile("(?:^|[\\s\"'`=(])((?:/|[A-Za-z]:\\\\)[^\r\n\"'`]{1,400})")

func findByHash(start []byte, hash string) string {
	if len(hash) != 2*sha256.Size {
		return ""
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(start), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return ""
		} else if token.Kind() != '"' {
			continue
		}
		for _, found := range pathStart.FindAllStringSubmatch(token.String(), -1) {
			for end, c := range found[1] + " " {
				if strings.ContainsRune(`/\ :;,)`, c) && hashOf(found[1][:end]) == hash {
					return found[1][:end]
				}
			}
		}
	}
}

// contextStart begins what Gemini CLI tells the model before the user's first prompt.
const contextStart = "<session_context>"

// contextFolders returns the folders of the workspace that such a text lists.
func contextFolders(text string) []string {
	return adapter.ListAfter(text, "**Workspace Directories:**\n", "  - ")
}

func homeOf(sessionFile, workspace string) string {
	return cmp.Or(adapter.Home(workspace), adapter.HomeAbove(sessionFile, "/.gemini/tmp/"))
}

// ownFolders returns the globs of where Gemini CLI has the agent keep its plans, its memory and its temporary files. The
// sessions are not among them.
func ownFolders(sessionFile string) (globs []string) {
	roots := []string{"~/.gemini/"}
	if home := adapter.HomeAbove(sessionFile, "/.gemini/tmp/"); home != "" && home != adapter.Home(home) {
		roots = append(roots, strings.TrimSuffix(adapter.Below(home), "**")+".gemini/")
	}
	for _, root := range roots {
		globs = append(globs, root+"GEMINI.md", root+"tmp/*/*", root+"tmp/*/memory/**", root+"tmp/*/plans/**", root+"tmp/*/*/plans/**")
	}
	return globs
}

// subagentFiles lists the files of the subagents of the sessions at paths, which are in a folder named after the session.
func subagentFiles(paths []string) (files []string, err error) {
	for _, path := range paths {
		id := gjson.GetBytes(adapter.ReadStart(path, 4<<10), "sessionId").Str
		folder := filepath.Join(filepath.Dir(path), id)
		if id != filepath.Base(folder) {
			continue
		}
		below, err := adapter.FilesBelow(folder, func(path string) bool { return strings.Contains(filepath.Base(path), ".json") })
		if err != nil {
			return nil, err
		}
		files = append(files, below...)
	}
	return files, nil
}
