package redact

// A manner is a way in which a command takes secrets. A command has the manners of all the words in it so far, so
// that sudo, docker exec and the like need no rules.
type manner uint32

const (
	lowerP           manner = 1 << iota // -p PASSWORD
	firstLowerP                         // the same, once: the next -p belongs to another program
	upperP                              // -P PASSWORD
	lowerA                              // -a PASSWORD
	lowerK                              // -k KEY
	lowerW                              // -w PASSWORD
	upperN                              // -N PASSPHRASE
	userPassword                        // -u USER:PASSWORD, -U USER%PASSWORD, -b COOKIES
	userSlash                           // USER/PASSWORD@DATABASE
	userThenPassword                    // USER PASSWORD
	lastWord                            // the last argument, with -b
	setting                             // NAME VALUE
	storing                             // the command writes something…
	secretStore                         // …to a store of secrets: --body VALUE, NAME=VALUE, standard input
	readsSecret                         // standard input is a secret
	nextWord                            // the next argument, if it looks like a token
	elevating                           // -S reads a password
	printing                            // the arguments go to standard output
)

// mannerOf says what a program or a subcommand tells of the words after it.
func mannerOf(word string) manner {
	switch word {
	case "mysql", "mysqldump", "mysqlimport", "mysqlsh", "mysqlcheck", "mariadb", "mariadb-dump", "mariadb-admin",
		"mongo", "mongosh", "mongodump", "mongorestore", "mongoexport", "mongoimport", "cqlsh", "cypher-shell", "twine",
		"7z", "7za", "rar", "unrar", "useradd", "usermod", "unlock-keychain", "create-keychain":
		return lowerP
	case "mysqladmin":
		return lowerP | setting
	case "sshpass":
		return firstLowerP
	case "login":
		return lowerP | readsSecret | nextWord
	case "sqlcmd", "bcp", "zip", "unzip", "mosquitto_pub", "mosquitto_sub", "ipmitool": //nolint:misspell // the MQTT broker
		return upperP
	case "ssh-keygen":
		return upperP | upperN
	case "redis-cli", "valkey-cli":
		return lowerA | setting
	case "openssl", "nuget":
		return lowerK
	case "ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldapwhoami", "add-generic-password", "add-internet-password":
		return lowerW
	case "curl", "http", "https", "xh", "lftp", "smbclient", "rpcclient":
		return userPassword
	case "sqlplus", "sqlldr", "expdp", "impdp", "rman":
		return userSlash
	case "add_user", "change_password", "authenticate_user":
		return userThenPassword
	case "htpasswd":
		return lastWord
	case "set":
		return setting | storing
	case "config", "configure", "setx", "setenv", "ENV", "machine", "ngrok":
		return setting
	case "put", "create", "add", "write", "update":
		return storing
	case "secret", "secrets", "vault", "keyvault", "secretsmanager":
		return secretStore
	case "put-parameter", "secrets:set":
		return secretStore | storing
	case "chpasswd", "passwd", "smbpasswd", "kinit", "cryptsetup", "--with-token", "--passphrase-fd", "--password-stdin", "--token-stdin":
		return readsSecret
	case "Bearer", "bearer", "unseal":
		return nextWord
	case "sudo":
		return elevating
	case "echo", "printf":
		return printing
	}
	return 0
}

// takesSecret reports whether, in a command of manner m, the short flag with this letter takes a secret.
func (m manner) takesSecret(letter byte) bool {
	switch letter {
	case 'p':
		return m&(lowerP|firstLowerP) != 0
	case 'P':
		return m&upperP != 0
	case 'a':
		return m&lowerA != 0
	case 'k', 'K':
		return m&lowerK != 0
	case 'w':
		return m&lowerW != 0
	case 'N':
		return m&upperN != 0
	case 'b':
		return m.storesSecret()
	}
	return false
}

func (m manner) storesSecret() bool { return m&secretStore != 0 && m&storing != 0 }
