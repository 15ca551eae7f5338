seed
cat >adapter.yaml <<END
{apiVersion: huoban.dev/v1alpha1, kind: Adapter, metadata: {name: docs}, spec: {source: {type: git}, sideEffects: {declared: [readFile]}}}
END

before() {
  case $1 in
  *'--slot reviewer'*)
    # A slot takes only a key of the rules that the run began under.
    export HBLEDGER_DATA=$HOME/with-reviewer
    {
      printf 'apiVersion: huoban.dev/v1alpha1\nkind: Key\nmetadata: {name: security}\nspec:\n  slots: [reviewer]\n  publicKey: |\n'
      sed 's/^/    /' reviewer.pub
    } | hbledger apply -f -
    seed
    replace sha256:17e4a45c… "$(hbledger show docs-42 -o json | field statement)"
    ;;
  esac
}
