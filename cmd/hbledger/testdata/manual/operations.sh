seed
hbledger head >newest.head
replace FILE ledger.zip
replace NEWEST newest.head
replace 'NEW --head' 'restored --head'
replace 'NEW --new-origin NAME' 'anew --new-origin ledger.example.com/anew'

before() {
  case $1 in
  *'epoch --head'*) export HBLEDGER_DATA=$HOME/restored ;;
  *) unset HBLEDGER_DATA ;;
  esac
}
