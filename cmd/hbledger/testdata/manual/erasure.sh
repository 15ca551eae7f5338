seed
echo '{"specversion": "1.0", "key": "of no run"}' | hbledger ingest - || [ $? = 1 ]
exits 2 'erase release-7$' # it only says what would go
