seed
replace /var/www "$HOME"
replace https://witness.example.com "$(witness witness)"
hbledger key show >ledger.pub
hbledger export docs-42 --out docs-42.evidence

before() {
  case $1 in
  *--quorum*)
    for name in w1 w2; do hbledger witness add "$(witness $name)" "$(cat $name.vkey)"; done
    witness w3 # which is not added, and so cosigns nothing
    hbledger export docs-42 --out docs-42.evidence
    ;;
  esac
}
