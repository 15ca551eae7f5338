seed
before() {
  case $1 in
  *'hbledger serve'*) unset HBLEDGER_TOKEN ;;
  esac
}
