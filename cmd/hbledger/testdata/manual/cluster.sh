certificate cert.pem key.pem
cp cert.pem authority.pem
replace hbl_… "$(hbledger identity add reader --role auditor -o json | field token)"

before() {
  case $1 in
  *'identity add my-runtime'*) stop ;;
  *'--replica first')
    cat >server.conf <<END
tls { cert_file: "$HOME/cert.pem", key_file: "$HOME/key.pem" }
jetstream { store_dir: "$HOME/nats" }
include accounts.conf
END
    # One server stands in for the three, which .ci/steps/10-race runs.
    replace tls://a:4222,tls://b:4222,tls://c:4222 "$(nats-server server.conf) --nats-copies 1"
    export HBLEDGER_CA=$HOME/authority.pem
    ;;
  *'restore first.zip') export HBLEDGER_DATA=$HOME/other-machine ;;
  esac
}
