mkdir testdata
cp -r "$CHECKOUT/testdata/examples" testdata
exits 1 'hbledger audit'
transcripts
