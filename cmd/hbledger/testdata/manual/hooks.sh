transcripts
# Codex does not trust the new hooks yet.
exits 1 'hook status'
