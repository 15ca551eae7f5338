seed
mkdir etc
replace /etc/hbledger "$HOME/etc"
hbledger key generate etc/next

before() {
  case $1 in
  *'hbledger init'*) export HBLEDGER_DATA=$HOME/another ;;
  esac
}
