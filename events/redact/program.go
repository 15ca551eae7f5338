package redact

import "strings"

// traits is a set of ways in which a command takes secrets. A command has the traits of all the words in it so far, so
// that sudo, docker exec and the like need no rules.
type traits uint64

const (
	lowerP        traits = 1 << iota // -p PASSWORD
	firstLowerP                      // the same, once: the next -p belongs to another program
	upperP                           // -P PASSWORD
	lowerA                           // -a PASSWORD
	lowerK                           // -k KEY
	lowerS                           // -s PASSWORD
	lowerW                           // -w PASSWORD
	upperN                           // -N PASSPHRASE
	snmpKeys                         // -c COMMUNITY, -A PASSPHRASE, -X PASSPHRASE
	puttyPassword                    // -pw PASSWORD
	slashSwitches                    // options start with a slash: /password PASSWORD
	windowsP                         // /p PASSWORD, /p:PASSWORD, /rp PASSWORD
	userPassword                     // -u USER:PASSWORD, -U USER%PASSWORD, -b COOKIES
	userSlash                        // USER/PASSWORD@DATABASE
	sharePassword                    // //HOST/SHARE PASSWORD
	userThenUsing                    // USER name USING password
	identifying                      // SQL's IDENTIFIED BY password
	positional                       // the operands after some number of them
	content                          // those operands may be any text
	lastWord                         // the last argument, with -b
	setting                          // NAME VALUE
	storing                          // the command writes something…
	secretStore                      // …to a store of secrets: --body VALUE, NAME=VALUE, standard input
	readsSecret                      // standard input is a secret
	nextWord                         // the next argument, if it looks like a token
	typing                           // the next argument, in a script that waits for a password prompt
	namesUser                        // -u has been given, so -p is likely a password
	elevating                        // -S reads a password
	encoding                         // standard input may be USER:PASSWORD
	resolving                        // the operands are host names
	printing                         // the arguments go to standard output
	searching                        // the operands are patterns, files or packages, and are not run
	editing                          // the arguments say how to change a file
	replacing                        // PowerShell's -replace
	interpreting                     // an argument is code
	saving                           // the arguments and standard input go to a file
	teeing                           // standard input goes to a file
	powerShell                       // -e is a command in base64
)

// traitsOf says what a program or a subcommand tells of the words after it.
func traitsOf(word string) traits {
	switch word {
	case "mysql", "mysqldump", "mysqlimport", "mysqlcheck", "mysqlshow", "mysqlpump", "mysqlbinlog", "mariadb", "mariadb-dump", "mariadb-admin", "mycli",
		"mongo", "mongosh", "mongodump", "mongorestore", "mongoexport", "mongoimport", "mongostat", "cqlsh", "cypher-shell", "twine", "beeline",
		"7z", "7za", "7zz", "rar", "unrar", "useradd", "usermod", "unlock-keychain", "create-keychain", "rabbitmqadmin", "couchbase-cli",
		"rdesktop", "ncftp", "ncftpget", "ncftpput", "hdbsql", "evil-winrm":
		return lowerP
	case "mysqlsh":
		return lowerP | userPassword
	case "mysqladmin":
		return lowerP | setting
	case "sshpass":
		return firstLowerP
	case "login":
		return lowerP | readsSecret | nextWord
	case "bcp", "zip", "unzip", "mosquitto_pub", "mosquitto_sub", "ipmitool", "tsql", "mssql-cli": //nolint:misspell // the MQTT broker
		return upperP
	case "ssh-keygen":
		return upperP | upperN
	case "redis-cli", "valkey-cli", "keydb-cli":
		return lowerA | setting
	case "openssl", "nuget", "set-key-partition-list", "apikey":
		return lowerK
	case "ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldapwhoami", "add-generic-password", "add-internet-password":
		return lowerW
	case "ldappasswd", "slappasswd":
		return lowerW | lowerS | lowerA
	case "snmpwalk", "snmpget", "snmpset", "snmpbulkwalk":
		return snmpKeys
	case "plink", "pscp", "psftp", "putty":
		return puttyPassword
	case "http", "https", "xh", "lftp", "rpcclient", "winexe", "etcdctl", "mount_smbfs", "mount_afp", "mount", "ftp":
		return userPassword
	case "smbclient":
		return userPassword | sharePassword
	case "curl", "wget":
		return userPassword | resolving
	case "dig", "nslookup", "host", "drill", "ping", "nc", "getent":
		return resolving
	case "sqlplus", "sqlldr", "expdp", "impdp", "rman", "sqlcl":
		return userSlash
	case "db2":
		return userThenUsing
	case "identified", "IDENTIFIED":
		return identifying
	case "htpasswd", "mosquitto_passwd": //nolint:misspell // the MQTT broker
		return lastWord | readsSecret
	case "set":
		return setting | storing
	case "config", "configure", "setenv", "ENV", "machine", "ngrok", "nmcli", "wpa_cli", "env:set", "set-env", "uci", "dotenv":
		return setting
	case "put", "create", "add", "write", "update", "insert", "store":
		return storing
	case "secret", "secrets", "vault", "keyvault", "secretsmanager", "user-secrets", "secret-tool", "keyring", "gopass", "pass":
		return secretStore
	case "put-parameter", "secrets:set":
		return secretStore | storing
	case "chpasswd", "passwd", "smbpasswd", "vncpasswd", "kinit", "cryptsetup", "su", "ssh-add", "vercel", "signin", "unlock", "openconnect",
		"--with-token", "--passphrase-fd", "--password-stdin", "--token-stdin", "--passwd-on-stdin", "--password-from-stdin":
		return readsSecret
	case "Bearer", "bearer", "unseal":
		return nextWord
	case "send", "sendline":
		return typing
	case "sudo":
		return elevating
	case "base64":
		return encoding
	case "echo", "printf", "yes":
		return printing
	case "grep", "egrep", "rg", "which", "whereis", "man", "install", "commit", "ls":
		return searching
	case "sed", "gsed", "awk", "gawk", "ed", "ex", "vi", "vim", "nvim", "jq", "yq", "sd", "dasel", "crudini", "augtool", "xmlstarlet", "tomlq", "plutil":
		return editing
	case "python", "python3", "python2", "py", "node", "bun", "deno", "ruby", "perl", "php", "lua", "Rscript":
		return interpreting
	case "tee", "sponge", "dd":
		return teeing
	}
	if strings.HasPrefix(word, "python3.") {
		return interpreting
	}
	return windowsTraitsOf(word)
}

// windowsTraitsOf is traitsOf for the words whose case does not matter.
func windowsTraitsOf(word string) traits {
	var lower [len("convertto-securestring")]byte
	if len(word) > len(lower) {
		return 0
	}
	for i := range len(word) {
		lower[i] = word[i] | 0x20
	}
	switch string(lower[:len(word)]) {
	case "sqlcmd", "osql":
		return upperP
	case "psexec", "psexec64", "winrs", "certutil":
		return firstLowerP | slashSwitches | windowsP
	case "schtasks", "taskkill", "tasklist", "systeminfo", "signtool", "xfreerdp", "xfreerdp3", "wlfreerdp", "netdom", "sqlpackage", "vaultcmd":
		return slashSwitches | windowsP
	case "net", "net1", "cmdkey", "wmic", "reg", "netsh", "rasdial":
		return slashSwitches
	case "sc":
		return slashSwitches | setting
	case "setx", "set-item", "set-variable", "new-variable":
		return setting
	case "convertto-securestring", "set-secret":
		return readsSecret
	case "write-output", "echo":
		return printing
	case "select-string", "findstr":
		return searching
	case "set-content", "add-content", "ac", "new-item", "ni", "out-file", "tee-object":
		return saving
	case "resolve-dnsname", "test-netconnection", "test-connection":
		return resolving
	case "powershell", "pwsh":
		return powerShell
	}
	return 0
}

// operandsBeforePassword says, of a word that starts a command with a password among its operands, how many operands
// come before that. All later ones are masked.
func operandsBeforePassword(previous, word string) (n int, ok bool) {
	switch word {
	case "mkpasswd", "obscure", "encrypt_string", "set-initial-password", "reset-admin-password", "-storepasswd", "add-authtoken":
		return 0, true
	case "add_user", "change_password", "authenticate_user", "wpa_passphrase":
		return 1, true
	case "-setairportnetwork", "isql", "iusql":
		return 2, true
	case "passwd":
		return 0, previous == "openssl"
	case "login":
		return 0, previous == "vault" || previous == "bao"
	case "-passwd", "-authonly":
		return 1, previous == "." || strings.HasPrefix(previous, "/")
	case "auth":
		if previous == "cf" {
			return 1, true
		}
		return 0, previous == "redis-cli"
	case "AUTH":
		return 0, previous == "redis-cli" || previous != "" && isDigit(previous[0])
	case "key", "enc": // iwconfig wlan0 key KEY
		return 0, strings.HasPrefix(previous, "wl")
	case "set":
		if previous == "alias" { // mc alias set NAME URL ACCESS_KEY SECRET_KEY
			return 3, true
		}
		return 1, previous == "user-secrets"
	case "user":
		if previous == "ipmitool" { // user set password ID PASSWORD
			return 3, true
		}
	}
	switch {
	case equalsAnyFold(word, "ConvertTo-SecureString"), equalsAnyFold(word, "use") && equalsAnyFold(previous, "net", "net1"):
		return 0, true
	case equalsAnyFold(word, "Set-Secret"), equalsAnyFold(word, "user") && equalsAnyFold(previous, "net", "net1"),
		hasAnySuffixFold(word, "NetworkCredential") && equalFold(previous, "New-Object"):
		return 1, true
	case equalsAnyFold(word, "rasdial"):
		return 2, true
	}
	return 0, false
}

// takesSecret reports whether, in a command with these traits, the short flag with this letter takes a secret.
func (m traits) takesSecret(letter byte) bool {
	switch letter {
	case 'p':
		return m&(lowerP|firstLowerP) != 0
	case 'P':
		return m&upperP != 0
	case 'a':
		return m&lowerA != 0
	case 'k', 'K':
		return m&lowerK != 0
	case 's':
		return m&lowerS != 0
	case 'w':
		return m&lowerW != 0
	case 'N':
		return m&upperN != 0
	case 'c', 'A', 'X':
		return m&snmpKeys != 0
	case 'b':
		return m.storesSecret()
	}
	return false
}

func (m traits) storesSecret() bool { return m&secretStore != 0 && m&storing != 0 }
