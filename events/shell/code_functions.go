package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// function records what a call in inline code does, and returns what is known of its result.
func (r *codeReader) function(name string, receiver word, args []argument) word {
	method := name[strings.LastIndexByte(name, '.')+1:]
	all := r.join(values(args), " ")
	var first word
	if len(args) > 0 {
		first = args[0].word
	}
	switch {
	case (name == "glob" || listed("Path expanduser resolve str abspath expand_path realpath text", method)) && len(args) <= 1:
		if len(args) == 0 {
			return receiver
		}
		return first
	case method == "homedir" || matches("*Path.home|Dir.home", name):
		return word{text: "~"}
	case matches("*.getcwd|*.cwd|Dir.pwd", name):
		return word{text: "."}
	case matches("*path.join|File.join|path.resolve", name):
		return r.join(values(args), "/")
	case method == "dotenv_values":
		return r.read(word{text: cmp.Or(first.text, ".env")}).withoutText()
	case method == "chdir":
		r.dir = r.resolve(first.text)
	case listed("len bool keys Boolean type hasattr exists existsSync", method):
	case listed("print pprint log error dir table puts p pp echo print_r var_dump", method) || matches("*stdout.write", name):
		r.out = r.out.with(all)
	case r.startsProgram(name, method):
		if len(args) > 1 && (matches("spawn*|execFile*", method) || len(args[1].tokens) == 0) {
			first = all
		}
		return r.runScript(first)
	case r.usesDatabase(name, method, first, args), r.usesFile(name, method, &receiver, args):
		return receiver.withoutText()
	case listed("get post put patch delete request fetch urlopen Request", method) && matches("http://*|https://*", first.text):
		r.request(request{method: requestMethod(method), url: first, body: values(slices.DeleteFunc(slices.Clone(args[1:]), isCredential))})
	default:
		return receiver.with(all).withoutText()
	}
	return unresolved
}

func isCredential(arg argument) bool { return mentions([]argument{arg}, "headers*|auth") }

func requestMethod(function string) string {
	if listed("post put patch delete", function) {
		return strings.ToUpper(function)
	}
	return ""
}

func (r *codeReader) startsProgram(name, method string) bool {
	switch method {
	case "system", "popen", "shell_exec", "passthru", "execSync", "spawnSync", "execFileSync", "check_call", "check_output", "getoutput", "Popen":
		return name != "platform.system"
	case "run", "call":
		return strings.HasPrefix(name, "subprocess.") || r.contains("subprocess") && name != "asyncio.run"
	case "execute":
		return name == "os.execute"
	case "script":
		return r.contains("do shell script")
	case "exec", "spawn", "execFile":
		return listed("perl ruby php", r.call.name) || r.contains("child_process")
	}
	return false
}

// runScript follows a command that the code runs, if it starts with a program's name.
func (r *codeReader) runScript(script word) word {
	if script.text == "" || strings.HasPrefix(strings.TrimLeft(script.text, "'"), hole) {
		return unresolved
	}
	out := r.subshell(func() word { return r.script(script, word{}) }).withoutText()
	r.out = r.out.with(out)
	return out
}

// usesFile follows the functions on files, where the name is known at least in part. For a read it sets the receiver
// to the file's contents.
func (r *codeReader) usesFile(name, method string, receiver *word, args []argument) bool {
	file := *receiver
	if !listed("read_text read_bytes write_text write_bytes", method) && len(args) > 0 && (method != "open" || file.text == hole) {
		file, args = args[0].word, args[1:]
	}
	if strings.HasPrefix(file.text, hole) || strings.Contains(file.text, "://") || strings.ContainsAny(file.text, "\n<>|") {
		return false
	}
	switch {
	case listed("rmtree rm_rf rm_r remove_tree remove_dir rimraf rimrafSync removeSync", method), listed("rmSync rm rmdirSync remove", method) && mentions(args, "recursive*"):
		r.remove(file, true)
	case listed("unlink unlinkSync rmSync", method) || listed("os.remove File.delete", name):
		r.touch(events.DeleteFile, file)
	case listed("write_text write_bytes writeFileSync writeFile appendFileSync appendFile file_put_contents", method) || name == "File.write",
		method == "open" && len(args) > 0 && matches("w*|a*|x*", args[0].text) && len(args[0].text) <= len("wb+"):
		r.touch(events.WriteFile, file)
	case listed("open read_text read_bytes readFileSync readFile file_get_contents", method) || name == "File.read":
		*receiver = r.read(file).withoutText()
		r.reveal(*receiver) // the code may do anything with it
	default:
		return false
	}
	return true
}

// usesDatabase follows SQL, and the functions with which MongoDB's shell and the common ORMs drop or empty something.
func (r *codeReader) usesDatabase(name, method string, first word, args []argument) bool {
	change := dataChange{verb: method}
	if parts := strings.Split(name, "."); len(parts) > 1 && isName(word{text: parts[len(parts)-2]}) {
		change.name = parts[len(parts)-2]
	}
	everything := len(args) == 0 || len(args[0].tokens) == len("{}")
	switch {
	case listed("execute executescript exec_driver_sql query exec sql $executeRawUnsafe $queryRawUnsafe", method):
		r.runSQL(first.text)
		return true
	case listed("dropDatabase drop_database drop_all", method):
		change.loss, change.name = "drop database", ""
	case listed("flushall flushdb flushAll flushDb", method):
		change.loss, change.name = "empty database", ""
	case method == "drop" && len(args) == 0 && (matches("mongo*", r.call.name) || r.contains("mongo")), listed("dropCollection drop_collection", method):
		change.loss = "drop collection"
	case listed("deleteMany delete_many", method) && everything, method == "remove" && everything && matches("mongo*", r.call.name),
		listed("delete_all destroy_all", method) && !strings.HasPrefix(name, "."), name == ".delete" && r.contains(".all().delete("):
		change.loss = "empty table"
	case !matches("mongo*", r.call.name) || !matches("insert*|update*|delete*|replaceOne|remove|bulkWrite|create*|drop*|findOneAnd*|rename*", method):
		return false
	}
	r.applyChanges([]dataChange{change})
	return true
}
