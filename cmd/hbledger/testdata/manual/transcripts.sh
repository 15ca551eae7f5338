transcripts
exits 1 'hbledger audit'
